"""Commands that start or change loops, or the hosts that loops may reach."""

import re
from dataclasses import replace

from treadle_bot.views.buttons import stop_button
from treadle_bot.views.json import loop_data
from treadle_bot.views.network import awaited_hosts, known_hosts
from treadle_bot.views.parts import sentence
from treadle_bot.views.status import why_message_waits
from treadle_core.config.hosts import Host
from treadle_core.engine import rewind_and_fork
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.features.assistant.asking import after_the_answers
from treadle_core.features.assistant.state import AssistantState, AwaitingAgreement
from treadle_core.features.plan.task_lists import steps_typed
from treadle_core.features.shipping.options import late_target
from treadle_core.features.shipping.state import AwaitingMerge, ShipRequested
from treadle_core.loop.events import Approve, Pause, Reject, Resume, Rewind, Say, Stop
from treadle_core.loop.model import Loop
from treadle_core.text import one_line
from treadle_core.units import count, usd
from . import loop_files
from .call import Answer, CommandCall, that_it_began
from .options import CHANNEL
from .phrases import settles_a_plan
from .plan_replies import events_of, what_it_cannot_change


def start(call: CommandCall) -> Answer:
    loop = call.engine.start(after_the_answers(call.engine, request_of(call)), call.key)
    return replace(call.answer(loop, that_it_began(loop)), started=loop)


def stop(call: CommandCall) -> Answer:
    if call.command.text.lower() == "all":
        raise Refused("Did you mean `stop --all`?")
    if "all" not in call.command.options and (call.command.text or call.engine.live()):
        loop = call.control(call.loop(), Stop(by=call.by))
        kept = "" if loop.traits.is_proposed else " Its work is kept."
        return call.answer(loop, f"Stopping loop `{loop.id}`.{kept}")
    if call.command.text:
        raise Refused("Give `stop` an id or `--all`, not both.")
    stopped = call.engine.stop_all(call.by)
    text = f"Stopping {count(len(stopped), 'loop')}." if stopped else "No loop is live."
    return _about(call, stopped, text)


def say(call: CommandCall) -> Answer:
    loop = call.loop(is_whole=False)
    if not call.rest:
        raise Refused(f"Say what? Use `say {loop.id} TEXT`.")
    if loop.waits_for(AwaitingAgreement) and settles_a_plan(call.rest):
        ways = f"`approve {loop.id}` starts it, and `reject {loop.id}` cancels it."
        raise Refused(f"The plan still waits. {ways}")
    loop = call.control(loop, *events_of(Say(by=call.by, text=call.rest, seen=call.seen), loop))
    when = why_message_waits(loop) or f"Loop `{loop.id}` will read that next."
    return call.answer(loop, f"{when} {what_it_cannot_change(call.rest, loop)}".strip())


def resume(call: CommandCall) -> Answer:
    event = Resume.model_validate({**call.command.options, "by": call.by, "seen": call.seen})
    loop = call.control(call.loop(), event, *call.replies)
    if loop.waits_for(AwaitingAgreement):
        return call.answer(loop, f"The plan of `{loop.id}` is back, and waits to be started.")
    limits = f"{count(loop.budget.max_ticks, 'tick')} and {usd(loop.budget.max_cost)}"
    if loop[AssistantState].proposal:
        waits = "It is checked again, and then waits to be started."
        return call.answer(loop, f"The plan of `{loop.id}` has up to {limits}. {waits}")
    when = "will go on once someone says `unhalt`" if call.engine.is_halted else "goes on"
    said = f"Loop `{loop.id}` {when}, with up to {limits} in all."
    offers = [stop_button(loop)] if call.replies else []
    return call.answer(loop, said + _on_late_replies(call), *offers)


def _on_late_replies(call: CommandCall) -> str:
    replies = count(len(call.replies), "reply", "replies")
    which = ", ".join(f"“{one_line(call.mask(one.text), 40)}”" for one in call.replies[:10])
    return f" The agent gets {replies}: {which}" * bool(call.replies)


def pause(call: CommandCall) -> Answer:
    loop = call.control(call.loop(), Pause(by=call.by))
    when = "pauses before its next tick" if loop.will_pause else "is paused"
    merge = ", and Treadle does not merge it meanwhile" * loop.waits_for(AwaitingMerge)
    return call.answer(loop, f"Loop `{loop.id}` {when}{merge}.")


def ship(call: CommandCall) -> Answer:
    loop, engine, is_draft = call.loop(), call.engine, "draft" in call.command.options
    target = late_target(loop, engine.settings.strict(), engine.git, is_draft=is_draft)
    loop = call.control(loop, ShipRequested(by=call.by, seen=call.seen, target=target))
    return call.answer(
        loop, f"Loop `{loop.id}` will be pushed as soon as it is proved and reviewed."
    )


def rewind(call: CommandCall) -> Answer:
    loop, tick = call.loop(), _tick(call)
    if tick is None:
        raise Refused(
            f"Back to which tick? Use `rewind {loop.id} TICK`. `log {loop.id}` lists them."
        )
    to = rewind_and_fork.snapshot(call.engine, call.engine.find(loop.id), tick)
    loop = call.control(loop, Rewind(by=call.by, to=to, seen=call.seen), *call.replies)
    said = f"Loop `{loop.id}` goes back to tick {tick}. Nothing is deleted."
    return call.answer(loop, said + _on_late_replies(call))


def fork(call: CommandCall) -> Answer:
    source, options = call.engine.find(call.loop().id), call.command.options
    limits = Resume.model_validate({**options, "by": call.by})
    is_a_repeat = call.key and call.engine.has_heard(call.key)
    loop = rewind_and_fork.fork(
        call.engine,
        source,
        _tick(call),
        max_ticks=limits.max_ticks,
        max_cost=limits.max_cost,
        key=call.key,
        replies=call.replies,
    )
    if is_a_repeat and call.seen is not None:
        raise Refused(f"That was forked as `{loop.id}` already. `fork {source.id}` makes another.")
    return replace(call.answer(loop, f"Forked `{source.id}` as loop `{loop.id}`."), started=loop)


def _tick(call: CommandCall) -> int | None:
    if call.rest and not re.fullmatch("[0-9]{1,6}", call.rest):
        raise Refused(f"A tick is a number, and 0 is the start. “{call.rest[:40]}” is not one.")
    return int(call.rest) if call.rest else None


def approve(call: CommandCall) -> Answer:
    before, host = call.loop(), _typed_host(call.rest) if call.rest else None
    event = Approve(by=call.by, seen=call.seen, host=host)
    loop = call.control(before, event)
    if hosts := awaited_hosts(before):
        whose = "this project" if loop.spec.project else "this loop"
        allowed = ", ".join([host] if host else hosts)
        return call.answer(loop, f"Allowed `{allowed}` for {whose}. Loop `{loop.id}` tries again.")
    deed = "Started" if before.traits.is_proposed and not loop.traits.is_proposed else "Approved"
    held = " It waits until someone says `unhalt`." * (call.engine.is_halted and not loop.has_ended)
    return call.answer(loop, f"{deed} loop `{loop.id}`.{held}")


def reject(call: CommandCall) -> Answer:
    before = call.loop()
    event = Reject(by=call.by, why=call.rest, seen=call.seen)
    loop = call.control(before, event)
    if hosts := awaited_hosts(before):
        return call.answer(loop, f"Loop `{loop.id}` goes on without `{', '.join(hosts)}`.")
    if loop.traits.is_proposed:
        return call.answer(loop, f"Cancelled the plan of `{loop.id}`. Nothing was changed.")
    return call.answer(loop, f"Rejected what loop `{loop.id}` was waiting for.")


def halt(call: CommandCall) -> Answer:
    held = call.engine.halt(call.by)
    text = f"Halted, with {count(len(held), 'loop')} interrupted. Nothing runs until `unhalt`."
    text += " No pull request is merged either."
    return _about(call, held, text)


def unhalt(call: CommandCall) -> Answer:
    released = call.engine.unhalt()
    return _about(
        call, released, f"The halt is lifted. It held {count(len(released), 'loop')} from running."
    )


def trust(call: CommandCall) -> Answer:
    channel = str(CHANNEL.read(call.command.text))
    call.engine.note_heard(trust_key(channel))
    return Answer(sentence("Treadle will post there from the next loop on."), {"channel": channel})


def trust_key(channel: str) -> str:
    return f"trusted:{channel}"


def _about(call: CommandCall, loops: list[Loop], text: str) -> Answer:
    return Answer(sentence(text), [loop_data(call.shown(loop)) for loop in loops], tuple(loops))


def request_of(call: CommandCall, *, is_a_question: bool = False) -> Request:
    """What `start` was asked for. Typed options win over those of a loop file."""
    typed, goal = dict(call.command.options), call.command.text
    name, values = typed.pop("file", None), typed.pop("set", {})
    assert isinstance(values, dict)
    if values and not name:
        raise Refused("--set fills a loop file's placeholders, so it needs --file.", about="set")
    # The assistant's service reads a question's own, which must not outlast an edit of it.
    steps = steps_typed(goal) if name or not is_a_question else ()
    asked: dict[str, object] = {"goal": goal, "steps": steps}
    if name:
        file = loop_files.find(str(name), call.engine.home, call.folder)
        asked = file.filled({**values, **({"goal": goal} if goal else {})}, steps)
    where = {"folder": call.folder, "quoted": call.quoted, "attachments": call.attachments}
    return Request.model_validate({**asked, **typed, **where})


def project_hosts(call: CommandCall) -> Answer:
    action, rest = call.action()
    project = call.project()
    if bool(rest) != (action == "forget"):
        raise Refused("Use `hosts list` or `hosts forget HOST`, with --project NAME if need be.")
    with call.engine.store.write() as store:
        if rest and not store.hosts.forget(project, _typed_host(rest)):
            raise Refused(f"The project has no host {rest[:100]}. `hosts list` shows them.")
        known = store.hosts.of(project)
    return Answer(known_hosts(known), known.model_dump(mode="json"))


def _typed_host(text: str) -> str:
    try:
        return str(Host.parse(text.strip("`")))
    except ValueError as complaint:
        raise Refused(f"That {complaint}.") from None
