"""What every exchange with the app has in common."""

from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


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
