"""The bodies that Slack sends for a command, a click and an event."""

import hashlib
import time

from treadle_bot.local.slack.content.blocks import Button, buttons_of, parse_blocks
from treadle_bot.local.slack.content.markup import escape
from treadle_bot.local.slack.identity import (
    APP_ID,
    BOT_USER,
    COMMAND,
    TEAM_DOMAIN,
    TEAM_ID,
    new_secret,
    user_name,
)
from treadle_bot.local.slack.message import Message
from treadle_bot.local.slack.protocol import Json
from treadle_bot.local.slack.workspace import Channel


def command(text: str, user: str, channel: Channel, response_url: str) -> Json:
    return {
        "command": COMMAND,
        "text": text,
        "user_id": user,
        "user_name": user_name(user),
        "channel_id": channel.id,
        "channel_name": _channel_name(channel),
        "team_id": TEAM_ID,
        "team_domain": TEAM_DOMAIN,
        "api_app_id": APP_ID,
        "is_enterprise_install": "false",
        "response_url": response_url,
        "trigger_id": new_secret(),
    }


def click(message: Message, action: Json, user: str, channel: Channel, response_url: str) -> Json:
    container = {
        "type": "message",
        "message_ts": message.ts,
        "channel_id": channel.id,
        "is_ephemeral": message.only_for is not None,
        **({"thread_ts": message.thread_ts} if message.thread_ts else {}),
    }
    return {
        "type": "block_actions",
        "user": {"id": user, "username": user_name(user), "team_id": TEAM_ID},
        "team": {"id": TEAM_ID, "domain": TEAM_DOMAIN},
        "channel": {"id": channel.id, "name": _channel_name(channel)},
        "api_app_id": APP_ID,
        "is_enterprise_install": False,
        "container": container,
        "actions": [action],
        "response_url": response_url,
        "trigger_id": new_secret(),
        # Slack does not keep ephemeral messages, so it cannot send one back.
        **({} if message.only_for else {"message": message.as_json()}),
    }


def button_action(message: Message, action_id: str, value: str | None) -> Json:
    for index, block in enumerate(parse_blocks(message.blocks)):
        for button in buttons_of(block):
            if button.action_id == action_id and value in (None, button.value):
                return _action(button, block.block_id or f"auto{index}")
    raise LookupError(f"The message has no button {action_id!r}. It has {message.buttons}.")


def event(kind: str, message: Message, channel: Channel) -> Json:
    body = message.as_json() | {"type": kind, "channel": channel.id, "event_ts": message.ts}
    if kind == "message":
        body["channel_type"] = channel.kind
    return {
        "type": "event_callback",
        "team_id": TEAM_ID,
        "api_app_id": APP_ID,
        "event": body,
        "event_id": "Ev" + hashlib.sha256(f"{kind} {message.ts}".encode()).hexdigest()[:10].upper(),
        "event_time": int(float(message.ts)),
        "authorizations": [
            {
                "team_id": TEAM_ID,
                "user_id": BOT_USER,
                "is_bot": True,
                "is_enterprise_install": False,
            }
        ],
        "is_ext_shared_channel": False,
    }


def _action(button: Button, block_id: str) -> Json:
    return {
        **button.model_dump(include={"type", "action_id", "value", "style"}, exclude_none=True),
        "block_id": block_id,
        "text": {"type": "plain_text", "text": escape(button.text.text)},
        "action_ts": f"{time.time():.6f}",
    }


def _channel_name(channel: Channel) -> str:
    return {"channel": channel.name, "group": "privategroup", "im": "directmessage"}[channel.kind]
