from treadle_bot.commands import loop_files
from treadle_bot.commands.call import Call
from treadle_core.engine.request import Request
from treadle_core.refusal import Refused


def request_of(call: Call) -> Request:
    """What `start` was asked for. Typed options win over those of a loop file."""
    typed, goal = dict(call.command.options), call.command.text
    name, values = typed.pop("file", None), typed.pop("set", {})
    assert isinstance(values, dict)
    if values and not name:
        raise Refused("--set fills a loop file's placeholders, so it needs --file.", about="set")
    asked: dict[str, object] = {"goal": goal}
    if name:
        file = loop_files.find(str(name), call.engine.home, call.folder)
        asked = file.filled({**values, **({"goal": goal} if goal else {})})
    where = {"folder": call.folder, "quoted": call.quoted, "attachments": call.attachments}
    return Request.model_validate({**asked, **typed, **where})
