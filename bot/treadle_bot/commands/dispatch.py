"""Hands each command to the function for its verb."""

from collections.abc import Callable
from pkgutil import resolve_name

from .call import Answer, CommandCall

# By name, so that a command in a terminal imports only its own.
_HANDLERS = {
    "ask": "assistant:ask",
    "edit": "assistant:edit",
    "start": "actions:start",
    "list": "queries:list_loops",
    "status": "queries:status",
    "log": "queries:log",
    "diff": "queries:diff",
    "notes": "queries:notes",
    "trust": "actions:trust",
    "stop": "actions:stop",
    "say": "actions:say",
    "pause": "actions:pause",
    "rewind": "actions:rewind",
    "fork": "actions:fork",
    "resume": "actions:resume",
    "ship": "actions:ship",
    "approve": "actions:approve",
    "reject": "actions:reject",
    "rules": "learning:rules",
    "hosts": "actions:project_hosts",
    "routines": "routines:routines",
    "digest": "routines:report",
    "halt": "actions:halt",
    "unhalt": "actions:unhalt",
    "help": "queries:show_help",
}


def perform(call: CommandCall) -> Answer:
    """Blocks. Raises `Refused` with words for the operator."""
    name = f"{__package__}.{_HANDLERS[call.command.verb.name]}"
    handler: Callable[[CommandCall], Answer] = resolve_name(name)
    return handler(call)
