"""Slack's Web API, rate-limited, with its failures sorted by what to do about them."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from .rate_limiter import RateLimiter, Urgency

Json = dict[str, Any]

_TRANSIENT = {
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout"),
    *("update_failed", "external_channel_migrating"),
    # The workspace is being moved into an Enterprise organization.
    *("team_added_to_org", "org_login_required"),
}
# These last until someone mends the installation. What is owed meanwhile must not be dropped.
BAD_TOKEN = {
    *("invalid_auth", "not_authed", "not_allowed_token_type"),
    *("token_revoked", "token_expired", "account_inactive"),
}
_PAGE = 200
_CLOCK_SKEW_S = 300


class TryLater(Exception):
    """The call may or may not have taken effect."""


class SlackRateLimited(TryLater):
    """The call had no effect, and the rate limiter knows how long to wait."""


class SlackRejected(Exception):
    """The call had no effect, and would have none if it were made again."""

    def __init__(self, method: str, error: str) -> None:
        super().__init__(f"{method}: {error}")
        self.error = error


def at_once() -> bool:
    return True


def labelled(label: str) -> Json:
    """The metadata by which `Web.find_earlier` recognises a post."""
    return {"event_type": "treadle_post", "event_payload": {"label": label}}


def error_code(failure: SlackApiError) -> str:
    """Empty when the answer was not Slack's JSON, as from a proxy."""
    data = getattr(failure.response, "data", None)
    return str(data.get("error", "")) if isinstance(data, dict) else ""


class Web:
    def __init__(
        self, client: AsyncWebClient, session: aiohttp.ClientSession, limiter: RateLimiter
    ) -> None:
        self.client = client
        self.session = session
        self.limiter = limiter
        # By their ids, as far as Slack has said. Unlike a mention, a name notifies nobody.
        self.names: dict[str, str] = {}
        # By their ids: whether another organisation shares a channel.
        self.is_shared: dict[str, bool] = {}

    async def call(self, method: str, is_urgent: Urgency = at_once, /, **arguments: Any) -> Json:
        async with self.limiter.turn(method, arguments.get("channel"), is_urgent):
            pass
        return await self.send(method, **arguments)

    async def send(self, method: str, /, **arguments: Any) -> Json:
        """For a caller that has waited for its turn."""
        try:
            response = await getattr(self.client, method.replace(".", "_"))(**arguments)
        except SlackApiError as failure:
            raise self._classified(method, failure) from None
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise TryLater(f"{method}: {failure or 'no answer'}") from None
        return dict(response.data)

    async def messages(
        self, channel: str, thread: str | None, oldest: float, is_urgent: Urgency = at_once
    ) -> AsyncIterator[Json]:
        """Those of a thread, or else the channel's own."""
        method = "conversations.replies" if thread else "conversations.history"
        where = {
            "channel": channel,
            "oldest": f"{oldest:.6f}",
            **({"ts": thread} if thread else {}),
        }
        cursor = None
        while True:
            page = await self.call(
                method, is_urgent, **where, cursor=cursor, limit=_PAGE, include_all_metadata=True
            )
            for message in page["messages"]:
                yield message
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    async def find_earlier(
        self, channel: str, thread: str | None, tried_at: datetime, label: str
    ) -> str | None:
        """Finds out whether a post arrived, when the answer to it did not.

        Returns the timestamp of the message with this label, or with a file of this id.
        """
        oldest = tried_at.timestamp() - _CLOCK_SKEW_S
        with suppress(SlackRejected):
            async for message in self.messages(channel, thread, oldest):
                files = [file["id"] for file in message.get("files", ())]
                if message.get("metadata") == labelled(label) or label in files:
                    return str(message["ts"])
        return None

    async def join(self, channel: str) -> bool:
        """False if that is refused, or if Treadle was in it already and so joining cannot help."""
        try:
            return not (await self.call("conversations.join", channel=channel)).get("warning")
        except SlackRejected:
            return False

    async def dm_of(self, user: str) -> str:
        return str((await self.call("conversations.open", users=user))["channel"]["id"])

    async def share(self, staged: list[dict[str, str]], channel: str, thread: str | None) -> None:
        where = {"channel_id": channel, "thread_ts": thread}
        await self.call("files.completeUploadExternal", files=staged, **where)

    async def stage(self, files: list[tuple[str, bytes]]) -> list[dict[str, str]]:
        """Upload files that nobody sees until they are shared."""
        return [{"id": await self._upload(name, content), "title": name} for name, content in files]

    async def _upload(self, name: str, content: bytes) -> str:
        slot = await self.call("files.getUploadURLExternal", filename=name, length=len(content))
        try:
            async with self.session.post(slot["upload_url"], data=content) as response:
                response.raise_for_status()
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise TryLater(f"upload: {type(failure).__name__}") from None
        return str(slot["file_id"])

    def _classified(self, method: str, failure: SlackApiError) -> Exception:
        response = failure.response
        status = getattr(response, "status_code", None) or getattr(response, "status", 500)
        error = error_code(failure)
        if status == 429 or error in ("ratelimited", "rate_limited"):
            headers = {name.lower(): value for name, value in response.headers.items()}
            self.limiter.close(method, float(headers.get("retry-after", 1)))
            return SlackRateLimited(f"{method}: rate-limited")
        if status >= 500 or not error or error in _TRANSIENT | BAD_TOKEN:
            return TryLater(f"{method}: {error or status}")
        return SlackRejected(method, error)
