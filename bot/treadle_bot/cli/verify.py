"""`treadle verify`: the proof alone, for any two commits."""

import os
from pathlib import Path

from treadle_bot.commands.grammar import Command
from treadle_bot.views.parts import View
from treadle_bot.views.proof import proof_data, verification
from treadle_core.admin import verify as proving
from treadle_core.admin.clean_up import limit_caches
from treadle_core.app import open_engine
from treadle_core.engine.request import Request
from .screen import Screen

VERIFIED, NOT_VERIFIED, NEEDS_A_LOOK = 0, 1, 3


def verify(command: Command, screen: Screen) -> int:
    settings = open_engine(os.environ).settings.strict()
    screen.mask = settings.mask
    request = Request.model_validate({"goal": "Verify", "folder": Path.cwd(), **command.options})
    loop = screen.mask.model(
        proving.verify(command.text or "HEAD", request, settings, screen.remark)
    )
    is_verified = proving.is_verified(loop)
    view = View("The proof", tuple(verification(loop, is_verified=is_verified)))
    screen.result(view, proof_data(loop, is_verified=is_verified))
    limit_caches(settings)
    return VERIFIED if is_verified else NEEDS_A_LOOK if proving.needs_a_look(loop) else NOT_VERIFIED
