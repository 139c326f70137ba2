"""Commands that start or change loops."""

from dataclasses import replace

from treadle_bot.commands.call import Answer, Call
from treadle_bot.views.data import loop_data
from treadle_bot.views.parts import sentence
from treadle_core.engine.request import Request
from treadle_core.loop.events import Approve, Reject, Resume, Say, Stop
from treadle_core.loop.model import Loop
from treadle_core.refusal import Refused
from treadle_core.units import count, usd


def start(call: Call) -> Answer:
    asked = {**call.command.options, "goal": call.command.text, "folder": call.folder}
    loop = call.engine.start(Request.model_validate(asked), call.key)
    return replace(call.answer(loop, f"Started loop `{loop.id}`."), started=loop)


def stop(call: Call) -> Answer:
    if "all" not in call.command.options:
        loop = call.engine.control(call.loop().id, Stop(by=call.by))
        return call.answer(loop, f"Stopping loop `{loop.id}`. Its work is kept.")
    if call.command.text:
        raise Refused("Give `stop` an id or `--all`, not both.")
    stopped = call.engine.stop_all(call.by)
    return _about(call, stopped, f"Stopping {count(len(stopped), 'loop')}.")


def say(call: Call) -> Answer:
    loop = call.loop()
    if not call.rest:
        raise Refused(f"Say what? Use `say {loop.id} TEXT`.")
    loop = call.engine.control(loop.id, Say(by=call.by, text=call.rest))
    return call.answer(loop, f"Loop `{loop.id}` will read that at its next step.")


def resume(call: Call) -> Answer:
    event = Resume.model_validate({**call.command.options, "by": call.by})
    loop = call.engine.control(call.loop().id, event)
    limits = f"{count(loop.budget.max_ticks, 'tick')} and {usd(loop.budget.max_cost)}"
    return call.answer(loop, f"Loop `{loop.id}` goes on, with up to {limits} in all.")


def approve(call: Call) -> Answer:
    loop = call.engine.control(call.loop().id, Approve(by=call.by, seen=call.seen))
    return call.answer(loop, f"Approved loop `{loop.id}`.")


def reject(call: Call) -> Answer:
    loop = call.engine.control(call.loop().id, Reject(by=call.by, why=call.rest, seen=call.seen))
    return call.answer(loop, f"Rejected what loop `{loop.id}` was waiting for.")


def halt(call: Call) -> Answer:
    held = call.engine.halt()
    text = f"Halted, with {count(len(held), 'loop')} interrupted. Nothing runs until `unhalt`."
    return _about(call, held, text)


def unhalt(call: Call) -> Answer:
    released = call.engine.unhalt()
    return _about(call, released, f"The halt is lifted for {count(len(released), 'loop')}.")


def _about(call: Call, loops: list[Loop], text: str) -> Answer:
    return Answer(sentence(text), [loop_data(call.shown(loop)) for loop in loops], tuple(loops))
