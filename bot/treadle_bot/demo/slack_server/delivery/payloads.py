"""The bodies of commands, clicks, shortcuts and submissions."""

import time
from collections.abc import Mapping, Sequence

from treadle_bot.demo.slack_server.content.blocks import (
    BlockShape,
    ButtonElement,
    button_values,
    buttons_of,
)
from treadle_bot.demo.slack_server.content.markup import escape
from treadle_bot.demo.slack_server.identity import APP_ID, COMMAND, TEAM_DOMAIN, TEAM_ID, user_name
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import Json
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import Channel


def command(text: str, user: str, channel: Channel, response_url: str, trigger_id: str) -> Json:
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
        "trigger_id": trigger_id,
    }


def interaction(user: str, trigger_id: str) -> Json:
    return {
        "user": {"id": user, "username": user_name(user), "team_id": TEAM_ID},
        "team": {"id": TEAM_ID, "domain": TEAM_DOMAIN},
        "api_app_id": APP_ID,
        "is_enterprise_install": False,
        "trigger_id": trigger_id,
    }


def in_channel(channel: Channel, response_url: str) -> Json:
    place = {"id": channel.id, "name": _channel_name(channel)}
    return {"channel": place, "response_url": response_url}


def message_click(message: SlackMessage, described: Json, action: Json) -> Json:
    container = {
        "type": "message",
        "message_ts": message.ts,
        "channel_id": message.channel,
        "is_ephemeral": message.only_for is not None,
        **({"thread_ts": message.thread_ts} if message.thread_ts else {}),
    }
    return {
        "type": "block_actions",
        "container": container,
        "actions": [action],
        # Slack does not keep ephemeral messages, so it cannot send one back.
        **({} if message.only_for else {"message": described}),
    }


def view_click(view: SlackView, action: Json) -> Json:
    return {
        "type": "block_actions",
        "container": {"type": "view", "view_id": view.id},
        "view": view.as_json(),
        "actions": [action],
    }


def shortcut(callback_id: str, described: Json) -> Json:
    return {
        "type": "message_action",
        "callback_id": callback_id,
        "action_ts": f"{time.time():.6f}",
        "message_ts": described["ts"],
        "message": described,
    }


def submission(view: SlackView, entered: Mapping[str, str]) -> Json:
    return {"type": "view_submission", "view": view.as_json(entered), "response_urls": []}


def button_action(blocks: Sequence[BlockShape], action_id: str, value: str | None) -> Json:
    for index, block in enumerate(blocks):
        for button in buttons_of(block):
            if button.action_id == action_id and value in (None, button.value):
                return _action(button, block.block_id or f"auto{index}")
    raise LookupError(f"There is no button {action_id!r}. There are {button_values(blocks)}.")


def _action(button: ButtonElement, block_id: str) -> Json:
    return {
        **button.model_dump(include={"type", "action_id", "value", "style"}, exclude_none=True),
        "block_id": block_id,
        "text": {"type": "plain_text", "text": escape(button.text.text)},
        "action_ts": f"{time.time():.6f}",
    }


def _channel_name(channel: Channel) -> str:
    return {"channel": channel.name, "group": "privategroup", "im": "directmessage"}[channel.kind]
