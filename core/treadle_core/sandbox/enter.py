"""Confines itself and becomes another program. For libraries that insist on starting it."""

import json
import os
import signal
import sys

from treadle_core.sandbox.landlock import Grants, confine


def main() -> None:
    grants, program, *arguments = sys.argv[1:]
    os.setsid()
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if granted := json.loads(grants):
        confine(Grants(*granted))
    os.execv(program, [program, *arguments])
