"""`routines ACTION` and `digest`."""

from dataclasses import replace

from treadle_bot.views import routines as views
from treadle_bot.views.digest import digest_data, digest_view
from treadle_bot.views.parts import Listing, View, sentence
from treadle_core.errors import Refused
from treadle_core.features.routines import digest, operator_actions
from treadle_core.features.routines.operator_actions import take_offer
from treadle_core.features.routines.routine import BadFile, Routine
from treadle_core.features.routines.status import status_of
from treadle_core.origin import current_origin
from treadle_core.text import named
from .call import Answer, CommandCall
from .routine_files import EXAMPLES, routine_files_of

_UNSET = "YOUR-CHANNEL-ID"


def routines(call: CommandCall) -> Answer:
    action, rest = call.action()
    if action == "list":
        return _list(call)
    if action == "example":
        return _example(rest)
    if not rest:
        raise Refused(f"Use `routines {action} {'KEY' if action == 'take' else 'NAME'}`.")
    if action == "take":
        loop = take_offer(call.engine, rest)
        return replace(call.answer(loop, f"Started loop `{loop.id}`."), started=loop)
    entries = {entry.name: entry for entry in routine_files_of(call.engine)()}
    entry = entries[named(rest.strip("`").lower().removesuffix(".md"), entries, "routine")]
    if action == "run":
        return _run(call, entry)
    if action == "pause":
        operator_actions.pause(call.engine, entry.name, call.by)
    else:
        operator_actions.resume(call.engine, entry.name)
    status = status_of(call.engine, entry)
    return Answer(views.listing([status]), views.routine_data(status))


def report(call: CommandCall) -> Answer:
    engine, days = call.engine, call.command.number("days") or digest.WEEK
    entries = routine_files_of(engine)()
    zones = (e.schedule.timezone for e in entries if isinstance(e, Routine) and e.task == "digest")
    mask, now = call.mask, engine.store.clock()
    with engine.store.read() as store:
        found = digest.gather(store, entries, mask, now, next(zones, "UTC"), days)
    return Answer(digest_view(found), digest_data(found))


def _list(call: CommandCall) -> Answer:
    entries = routine_files_of(call.engine)()
    found = [status_of(call.engine, entry) for entry in entries]
    if not found:
        where = call.engine.home.loop_files
        text = f"There is no routine. Put a loop file with a schedule in {where}."
        return Answer(sentence(f"{text} `routines example` has some to start from."), [])
    return Answer(views.listing(found), [views.routine_data(status) for status in found])


def _example(name: str) -> Answer:
    files = {file.stem: file for file in sorted(EXAMPLES.glob("*.md"))}
    if not name:
        return Answer(sentence(f"Use `routines example NAME`: {', '.join(files)}."), [*files])
    file = files[named(name, files, "example")]
    text = file.read_text("utf-8").replace(_UNSET, current_origin().channel or _UNSET)
    return Answer(View(f"The routine {file.stem}", (Listing(text, file.name),)), text)


def _run(call: CommandCall, entry: Routine | BadFile) -> Answer:
    from treadle_core.features.routines.firing import fire

    if isinstance(entry, BadFile):
        raise Refused(entry.problem)
    is_again = call.key and not call.engine.note_heard(f"run:{call.key}")
    run = None if is_again else fire(call.engine, routine_files_of(call.engine), entry, None, {})
    if run and run.result in ("failed", "missed", "deferred", "waived"):
        raise Refused(f"The routine {entry.name} did not run: {run.detail.rstrip('.')}.")
    status = status_of(call.engine, entry)
    return Answer(views.just_ran(status), views.routine_data(status), status.loops)
