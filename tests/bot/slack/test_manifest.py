"""The manifest asks for exactly what the code uses."""

import ast
import re
from pathlib import Path

import treadle_bot.slack
from treadle_bot.slack import manifest

HISTORY = {f"{kind}:history" for kind in ("channels", "groups", "im", "mpim")}
# From Slack's reference.
SCOPES_OF_METHOD = {
    "chat.delete": {"chat:write"},
    "conversations.info": {"channels:read", "groups:read"},
    "files.info": {"files:read"},
    "chat.postEphemeral": {"chat:write"},
    "chat.postMessage": {"chat:write"},
    "chat.update": {"chat:write"},
    "conversations.history": HISTORY,
    "conversations.join": {"channels:join"},
    "conversations.open": {"im:write"},
    "conversations.replies": HISTORY,
    "files.completeUploadExternal": {"files:write"},
    "files.getUploadURLExternal": {"files:write"},
    "reactions.add": {"reactions:write"},
    "reactions.remove": {"reactions:write"},
    "url_private_download": {"files:read"},
    "usergroups.users.list": {"usergroups:read"},
    "views.open": set(),
    "views.publish": set(),
}
CALL = re.compile(r"(chat|conversations|files|reactions|user\w+|views)\.[\w.]+|url_private\w*")
NEEDS_OF_EVENT = {
    "app_home_opened": ({"app_home_opened"}, set()),
    "app_mention": ({"app_mention"}, {"app_mentions:read"}),
    "message": ({f"message.{kind}" for kind in ("channels", "groups", "im", "mpim")}, HISTORY),
}


def nodes():
    for file in Path(treadle_bot.slack.__file__).parent.rglob("*.py"):
        yield from ast.walk(ast.parse(file.read_text()))


def registered(kind):
    return [
        node.args[0]
        for node in nodes()
        if isinstance(node, ast.Call) and ast.unparse(node.func) == f"app.{kind}"
    ]


def test_the_events_are_those_that_have_listeners():
    events = [NEEDS_OF_EVENT[name.value][0] for name in registered("event")]

    assert set(manifest.EVENTS) == set().union(*events)


def test_the_scopes_are_those_that_the_calls_and_listeners_need():
    strings = {node.value for node in nodes() if isinstance(getattr(node, "value", None), str)}
    needed = [
        SCOPES_OF_METHOD[text]
        for text in strings
        if CALL.fullmatch(text) and not text.endswith(".com")
    ]
    needed += [NEEDS_OF_EVENT[name.value][1] for name in registered("event")]
    needed += [{"commands"} for _ in registered("command")]

    assert set(manifest.SCOPES) == set().union(*needed)
