"""Starts the loop that answers a message in plain words."""

import re
from contextlib import suppress

from treadle_core.config.schema import Config
from treadle_core.engine.engine import Engine
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.loop.model import Loop
from treadle_core.origin import current_origin
from treadle_core.workspace.source_repo import Source
from .conversation import in_the_thread
from .options import AssistantOptions


def ask(engine: Engine, request: Request, key: str | None = None) -> Loop:
    """Unlike `start`, it is not refused for want of a project, or for uncommitted changes."""
    if not request.goal.strip():
        raise Refused("Ask what? Try `ask where are refunds worked out?`.")
    request = request.having(request[AssistantOptions].but(is_a_question=True))
    if request.folder and (source := Source.around(request.folder, engine.git)):
        is_dirty = not (request.base or request.project) and source.uncommitted()
        return engine.start(request.but(base="HEAD") if is_dirty else request, key)
    if request.project:
        return engine.start(request, key)
    with engine.store.read() as store:
        earlier = in_the_thread(store, current_origin())
    config = engine.settings.strict().config
    request = request.but(project=_likely_project(request, config, earlier))
    request = request.having(request[AssistantOptions].but(is_project_guessed=True))
    if not request.base and (branch := _branch_in_question(request, earlier)):
        with suppress(Refused):
            return engine.start(request.but(base=branch), key)
    return engine.start(request, key)


def _likely_project(request: Request, config: Config, earlier: list[Loop]) -> str:
    channel, words = request.channel or current_origin().channel, request.goal.lower()
    known = config.projects
    mentioned = [
        n for n in known if re.search(rf"(?<![\w-]){re.escape(n.lower())}(?![\w-])", words)
    ]
    candidates = [
        *(one.spec.project.name for one in earlier if one.spec.project),
        *(name for name, project in known.items() if channel in project.channels),
        *(mentioned if len(mentioned) == 1 else ()),
        *(known if len(known) == 1 else ()),
    ]
    return next((name for name in candidates if name in known), "none")


def _branch_in_question(request: Request, earlier: list[Loop]) -> str | None:
    """Under a loop's card, "that" is its work. Work that was pushed goes on from the base."""
    for loop in (one for one in earlier if one.leaves_work):
        is_at_hand = loop.delivery and loop.delivery.form == "branch" and loop.has_a_change
        is_the_same = loop.spec.project and loop.spec.project.name == request.project
        return loop.branch if is_at_hand and is_the_same and not loop.traits.is_published else None
    return None
