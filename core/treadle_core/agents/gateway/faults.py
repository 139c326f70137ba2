"""Sorts a provider's errors into those to wait out, those that need a person, and the rest."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from treadle_core.agents.account import Account
from treadle_core.agents.protocol import USUAL_WAIT
from treadle_core.config.environment import PROVIDERS
from treadle_core.loop.outcomes import Failed, Outage, RateLimited
from treadle_core.text import one_line

# In the place of a status: a success that holds no model's reply, such as a sign-in page.
NO_MODEL = -1
LONGEST_WAIT = timedelta(days=32)
# Gemini answers a bad key with 400, and OpenAI an empty account with 429.
_BAD_KEY = re.compile("API_KEY_INVALID|API key (not valid|expired)")
_BARRED_MODEL = re.compile(r"(?i)access (to )?(the |this )?model|model_access")
_NO_CREDIT = re.compile(
    "(?i)credit balance|insufficient_quota|budget( has been |_)exceeded|exceeded ?budget"
)
_STATED_WAIT = re.compile(
    r'(?:"retryDelay": *"|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?[a-z]+)+)'
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

ProviderError = RateLimited | Outage | Failed


def diagnose(
    status: int, headers: Mapping[str, str], body: str, account: Account, now: datetime
) -> ProviderError | None:
    """None for a bad request, which is the agent's to deal with."""
    said = f"HTTP {status}: {one_line(_message(body), 300)}"
    if status == NO_MODEL:
        detail = f"What answered is no model. Check {PROVIDERS[account.api].address}."
        return Failed(cause="agent", detail=detail, output=one_line(body, 300))
    if status in (401, 403) and _BARRED_MODEL.search(body):
        detail = f"{account.variable} may not use that model. Choose another, or have it allowed."
        return Failed(cause="agent", detail=detail, output=said)
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
        detail = f"The model provider refused {account.variable}. Correct it, then resume."
        return Failed(cause="credentials", detail=detail, output=said)
    if status == 402 or (status in (400, 429) and _NO_CREDIT.search(body)):
        detail = f"The account behind {account.variable} has no credit left. Add some, then resume."
        return Failed(cause="credentials", detail=detail, output=said)
    if status == 404 or 300 <= status < 400:
        address = PROVIDERS[account.api].address
        detail = f"The model provider knows no such model. Check its name, and {address}."
        return Failed(cause="agent", detail=detail, output=said)
    if status == 429 or (status == 400 and "usage limit" in body.lower()):
        reset = _reset(headers, body, now)
        return RateLimited(until=min(max(reset, now + timedelta(seconds=1)), now + LONGEST_WAIT))
    return Outage(detail=said) if status >= 500 or status == 408 else None


def _message(body: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(body)["error"]["message"])
    return body[:1000]


def _reset(headers: Mapping[str, str], body: str, now: datetime) -> datetime:
    with suppress(KeyError, ValueError, OverflowError):
        if headers["anthropic-ratelimit-unified-status"] == "rejected":
            return datetime.fromtimestamp(int(headers["anthropic-ratelimit-unified-reset"]), UTC)
    with suppress(KeyError, ValueError, OverflowError):
        return now + timedelta(milliseconds=float(headers["retry-after-ms"]))
    with suppress(KeyError, ValueError, OverflowError):
        return now + timedelta(seconds=float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        wait = _STATED_WAIT.search(body)
        if parts := wait and re.findall(r"([\d.]+) ?(ms|[smh])", wait[1]):
            return now + timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in parts))
        if stated := re.search(r"(\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC", body):
            return datetime.fromisoformat(f"{stated[1]}T{stated[2]}Z")
    return now + USUAL_WAIT
