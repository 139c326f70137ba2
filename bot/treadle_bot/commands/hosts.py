"""`hosts`: seeing and forgetting the hosts that a project has beyond its configuration."""

from treadle_bot.commands.call import Answer, CommandCall
from treadle_bot.commands.grammar import split_verb
from treadle_bot.views.network import known_hosts
from treadle_core.config.hosts import Host
from treadle_core.errors import Refused
from treadle_core.text import named


def hosts(call: CommandCall) -> Answer:
    word, rest = split_verb(call.command.text)
    action, project = named(word or "list", ["list", "forget"], "action"), call.project()
    if bool(rest) != (action == "forget"):
        raise Refused("Use `hosts list` or `hosts forget HOST`, with --project NAME if need be.")
    with call.engine.store.write() as store:
        if rest and not store.hosts.forget(project, typed_host(rest)):
            raise Refused(f"The project has no host {rest[:100]}. `hosts list` shows them.")
        known = store.hosts.of(project)
    return Answer(known_hosts(known), known.model_dump(mode="json"))


def typed_host(text: str) -> str:
    try:
        return str(Host.parse(text.strip("`")))
    except ValueError as complaint:
        raise Refused(f"That {complaint}.") from None
