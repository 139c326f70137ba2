"""Tells the provider's errors apart by their status, headers and body."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from treadle_core.loop.outcomes import Failed, Outage, RateLimited
from treadle_core.text import one_line

ProviderError = RateLimited | Outage | Failed

USUAL_WAIT = timedelta(minutes=1)
LONGEST_WAIT = timedelta(days=32)
STATUS_OF_ERROR = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


def diagnose(
    status: int, headers: Mapping[str, str], message: str, variable: str, now: datetime
) -> ProviderError | None:
    """None for an error in the request itself, which is the agent's to deal with."""
    said = f"HTTP {status}: {one_line(message, 300)}"
    if status in (401, 403):
        detail = f"The model provider refused {variable}. Correct it, then resume."
        return Failed(cause="credentials", detail=detail, output=said)
    if status == 402 or (status == 400 and "credit balance" in message.lower()):
        detail = f"The account behind {variable} has no credit left. Add some, then resume."
        return Failed(cause="credentials", detail=detail, output=said)
    if status == 404:
        detail = "The model provider knows no such model. Check --model and ANTHROPIC_BASE_URL."
        return Failed(cause="agent", detail=detail, output=said)
    if status == 429 or (status == 400 and "usage limit" in message.lower()):
        reset = _reset(headers, message, now)
        return RateLimited(until=min(max(reset, now + timedelta(seconds=1)), now + LONGEST_WAIT))
    return Outage(detail=said) if status >= 500 or status == 408 else None


def _reset(headers: Mapping[str, str], message: str, now: datetime) -> datetime:
    with suppress(KeyError, ValueError, OverflowError):
        if headers["anthropic-ratelimit-unified-status"] == "rejected":
            return datetime.fromtimestamp(int(headers["anthropic-ratelimit-unified-reset"]), UTC)
    with suppress(KeyError, ValueError, OverflowError):
        return now + timedelta(seconds=float(headers["retry-after"]))
    if stated := re.search(r"(\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC", message):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{stated[1]}T{stated[2]}Z")
    return now + USUAL_WAIT
