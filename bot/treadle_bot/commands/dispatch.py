"""Hands each command to the function for its verb."""

from collections.abc import Callable

from . import actions, assistant, learning, queries, routines
from .call import Answer, CommandCall
from .help import help_view

_HANDLERS: dict[str, Callable[[CommandCall], Answer]] = {
    "ask": assistant.ask,
    "edit": assistant.edit,
    "start": actions.start,
    "list": queries.list_loops,
    "status": queries.status,
    "log": queries.log,
    "diff": queries.diff,
    "notes": queries.notes,
    "trust": actions.trust,
    "stop": actions.stop,
    "say": actions.say,
    "pause": actions.pause,
    "rewind": actions.rewind,
    "fork": actions.fork,
    "resume": actions.resume,
    "ship": actions.ship,
    "approve": actions.approve,
    "reject": actions.reject,
    "rules": learning.rules,
    "hosts": actions.project_hosts,
    "routines": routines.routines,
    "digest": routines.report,
    "halt": actions.halt,
    "unhalt": actions.unhalt,
    "help": lambda call: Answer(help_view(call.command.text, in_terminal=call.in_terminal)),
}


def perform(call: CommandCall) -> Answer:
    """Blocks. Raises `Refused` with words for the operator."""
    return _HANDLERS[call.command.verb.name](call)
