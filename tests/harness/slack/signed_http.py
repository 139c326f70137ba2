"""HTTP mode: each envelope is a signed request to the app."""

import hmac
import json
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp

from treadle_bot.demo.slack_server.delivery.dispatcher import Envelope, NotAcknowledged
from treadle_bot.demo.slack_server.protocol import Json


@dataclass(frozen=True)
class SignedHttp:
    url: str
    signing_secret: str = field(repr=False)

    async def send(self, envelope: Envelope) -> Json | None:
        content_type, body = _encode(envelope)
        headers = {"Content-Type": content_type, **self._signature(body)}
        if envelope.retry:
            headers["X-Slack-Retry-Num"] = str(envelope.retry)
            headers["X-Slack-Retry-Reason"] = "http_timeout"
        try:
            async with aiohttp.request("POST", self.url, data=body, headers=headers) as response:
                return await _read_ack(response)
        except aiohttp.ClientError as error:
            raise NotAcknowledged(f"The app could not be reached: {error}") from error

    def _signature(self, body: str) -> dict[str, str]:
        now = str(int(time.time()))
        digest = hmac.new(self.signing_secret.encode(), f"v0:{now}:{body}".encode(), "sha256")
        return {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={digest.hexdigest()}"}


def _encode(envelope: Envelope) -> tuple[str, str]:
    match envelope.type:
        case "slash_commands":
            return FORM, urlencode(envelope.payload)
        case "interactive":
            return FORM, urlencode({"payload": json.dumps(envelope.payload)})
        case "events_api":
            return "application/json", json.dumps(envelope.payload)


async def _read_ack(response: aiohttp.ClientResponse) -> Json | None:
    if response.status != 200:
        raise NotAcknowledged(f"The app answered with HTTP {response.status}.")
    text = await response.text()
    if not text:
        return None
    return json.loads(text) if response.content_type == "application/json" else {"text": text}


FORM = "application/x-www-form-urlencoded"
