"""The ids of those in the workspace, the app's tokens and scopes, and Slack's errors."""

import hmac
import secrets
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

TEAM_ID = "T0LOCAL"
TEAM_DOMAIN = "local"
APP_ID = "A0TREADLE"
BOT_ID = "B0TREADLE"
BOT_USER = "U0TREADLE"
OPERATOR = "U0OPERATOR"
OUTSIDER = "U0OUTSIDER"
SLACKBOT = "USLACKBOT"
OTHER_BOT = "B0ALERTS"
COMMAND = "/loop"
USER_ID = "[UW][A-Z0-9]+"

USER_NAMES = {BOT_USER: "Treadle", OPERATOR: "you", OUTSIDER: "guest"}
_AUTHORS = USER_NAMES | {SLACKBOT: "Slackbot", OTHER_BOT: "Alerts"}


def user_name(user: str) -> str:
    return _AUTHORS.get(user, user)


def new_secret() -> str:
    return secrets.token_hex(16)


def is_secret(given: str, secret: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, secret)


@dataclass(frozen=True)
class AppGrant:
    scopes: tuple[str, ...]
    events: tuple[str, ...]
    shortcuts: dict[str, str]
    bot_token: str = field(default_factory=lambda: f"xoxb-1-1-{new_secret()}", repr=False)
    app_token: str = field(default_factory=lambda: f"xapp-1-{APP_ID}-1-{new_secret()}", repr=False)


class Refusal(Exception):
    """One of Slack's error codes, with the other fields of its answer."""

    def __init__(self, error: str, **details: object) -> None:
        super().__init__(f"{error} {details}" if details else error)
        self.error = error
        self.details = details


class TooManyRequests(Refusal):
    def __init__(self, retry_after: int) -> None:
        super().__init__("ratelimited")
        self.retry_after = retry_after


class FormRefused(Refusal):
    """Slack's client would not submit these values, so the app hears nothing."""

    def __init__(self, errors: dict[str, str]) -> None:
        super().__init__("invalid_form", errors=errors)
