"""Starts the loop that answers a message in plain words."""

import re
from contextlib import suppress
from itertools import takewhile

from treadle_core.config.schema import Config
from treadle_core.engine.engine import Engine
from treadle_core.engine.request import MAX_ATTACHMENTS, Attachment, Request
from treadle_core.errors import Refused
from treadle_core.features.shipping.options import ShippingOptions
from treadle_core.forges.model import PullIsClosed
from treadle_core.forges.target import forge_of, hosted_target
from treadle_core.loop.model import Loop
from treadle_core.origin import current_origin
from treadle_core.workspace.source_repo import Source
from .conversation import described, in_the_thread
from .options import AssistantOptions
from .state import asked_of, is_a_question

_LINK = re.compile(r"https?://[^/\s]+/([\w.-]+/[\w.-]+)/pull/(\d{1,7})\b")
_OUTLAST_A_PLAN = ("max_cost", "max_ticks", "agent", "model")


def ask(engine: Engine, request: Request, key: str | None = None) -> Loop:
    """Unlike `start`, it is not refused for want of a project, or for uncommitted changes."""
    if not request.goal.strip():
        raise Refused("Ask what? Try `ask where are refunds worked out?`.")
    with engine.store.read() as store:
        earlier = in_the_thread(store, current_origin())
    if questions := [*takewhile(_was_never_started, earlier)]:
        with suppress(PullIsClosed):
            return _start(engine, _continuing(engine, questions[::-1], request), earlier, key)
    return _start(engine, request, earlier, key)


def _was_never_started(loop: Loop) -> bool:
    return is_a_question(loop) or (loop.has_ended and asked_of(loop) is not None)


def after_the_answers(engine: Engine, request: Request) -> Request:
    """A `start` under an answer may refer to it, and to the files that came with the question."""
    with engine.store.read() as store:
        questions = [*takewhile(is_a_question, in_the_thread(store, current_origin()))][::-1]
    if not questions:
        return request
    answers = "\n".join(line for loop in questions for line in described(loop))
    files = _continuing(engine, questions, request).attachments
    return request.but(quoted=f"{request.quoted}\n\n{answers}".strip(), attachments=files)


def _continuing(engine: Engine, questions: list[Loop], request: Request) -> Request:
    """An answer may itself be a question, so what came with the earlier messages stands."""
    options, files = dict[str, object](), list[Attachment]()
    inherited, had = dict[str, object](), tuple[Attachment, ...]()
    for loop in questions:
        asked = asked_of(loop)
        assert asked
        given, attached = {**asked.options, "plan": asked.wants_a_plan}, engine.files.attached(loop)
        if not is_a_question(loop):
            given = {key: given[key] for key in _OUTLAST_A_PLAN if key in given}
        if not asked.is_withdrawn:
            options |= {key: one for key, one in given.items() if inherited.get(key) != one}
            files += [one for one in attached if one not in had]
        inherited, had = {**given}, attached
    is_elsewhere = request.project or request.base or _LINK.search(request.goal)
    is_moved_on = is_elsewhere or str(options.get("base")).startswith("treadle/")
    left_out = ("channel", "thread", *(("base", "onto") if is_moved_on else ()))
    options = {key: one for key, one in options.items() if key not in left_out}
    typed = {key: one for key, one in request.model_dump().items() if one}
    attachments = (*files, *request.attachments)[-MAX_ATTACHMENTS:]
    return Request.model_validate({**options, **typed, "attachments": attachments})


def _start(engine: Engine, request: Request, earlier: list[Loop], key: str | None) -> Loop:
    request = request.having(request[AssistantOptions].but(is_a_question=True))
    if linked := _about_a_pull_request(engine, request):
        with suppress(PullIsClosed):
            return engine.start(linked, key)
    if request.folder and (source := Source.around(request.folder, engine.git)):
        is_dirty = not (request.base or request.project) and source.uncommitted()
        return engine.start(request.but(base="HEAD") if is_dirty else request, key)
    if request.project:
        return engine.start(request, key)
    config = engine.settings.strict().config
    request = request.but(project=_likely_project(request, config, earlier))
    request = request.having(request[AssistantOptions].but(is_project_guessed=True))
    if not request.base and (branch := _branch_in_question(request, earlier)):
        with suppress(Refused):
            return engine.start(request.but(base=branch), key)
    return engine.start(request, key)


def _about_a_pull_request(engine: Engine, request: Request) -> Request | None:
    """If it links to one of a project's, whose branch any work is then added to."""
    links, options = {*_LINK.findall(request.goal)}, request[ShippingOptions]
    if len(links) != 1 or options.onto or request.base:
        return None
    (repository, number), settings = links.pop(), engine.settings.strict()
    if not (forge := forge_of(settings)).has_credentials:
        return None
    for name, project in settings.config.projects.items():
        is_allowed = (request.project or name).lower() == name.lower()
        target = hosted_target(project, engine.git, forge) if is_allowed else None
        if target and (target.repository or "").lower() == repository.lower():
            return request.but(project=name).having(options.but(onto=f"#{number}", ship=True))
    return None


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
