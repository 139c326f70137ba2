"""Confines itself and becomes another program. For libraries that insist on starting it."""

import json
import os
import sys

from treadle_core.sandbox.landlock import Grants, confine


def main() -> None:
    grants, program, *arguments = sys.argv[1:]
    os.setsid()
    if granted := json.loads(grants):
        confine(Grants(*granted))
    os.execv(program, [program, *arguments])
