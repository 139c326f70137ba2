"""One request to GitHub, with each failure sorted by what would cure it."""

import json
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from pydantic import ValidationError

from treadle_core.forges.addresses import Address
from treadle_core.forges.model import ForgeError, ForgeRateLimited, ForgeRejected, TransientError
from treadle_core.text import one_line
from .access import Access

if TYPE_CHECKING:
    import httpx

_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": "treadle",
    "X-GitHub-Api-Version": "2022-11-28",
}
_TIMEOUT_S = 20
_UNSTATED_WAIT_S = 60
_FIXES = {
    401: "Check that {} is valid.",
    403: "Give {} that permission on the repository.",
    404: "Check the repository's name, and that {} has access to it.",
}


def client_options(access: Access, token: str) -> dict[str, Any]:
    """httpx drops the token from any redirect that leaves GitHub's origin."""
    network = access.network
    return {
        "base_url": access.api_url,
        "headers": {**_HEADERS, "Authorization": f"Bearer {token}"},
        "timeout": _TIMEOUT_S,
        "verify": _ssl_context(network.get("ssl_cert_file"), network.get("ssl_cert_dir")),
        "trust_env": False,
        "proxy": _proxy(access),
        "follow_redirects": True,
    }


@contextmanager
def as_forge_errors(access: Access, request: str) -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.HTTPStatusError as error:
        raise _refusal(access, request, error.response) from None
    except httpx.HTTPError as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise TransientError(f"GitHub did not answer {request}: {reason}.") from None
    except (ValidationError, json.JSONDecodeError):
        raise TransientError(f"GitHub's answer to {request} could not be read.") from None


@contextmanager
def unless_rejected(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ForgeRejected as rejected:
        if rejected.status not in statuses:
            raise


def rate_limited(reply: "httpx.Response") -> ForgeRateLimited:
    after, reset = (reply.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    wait_s: float = _UNSTATED_WAIT_S
    if after.isdigit():
        wait_s = int(after)
    elif reset.isdigit() and reply.headers.get("x-ratelimit-remaining") == "0":
        wait_s = int(reset) - time.time()
    return ForgeRateLimited(timedelta(seconds=max(1, wait_s)))


def _refusal(access: Access, request: str, reply: "httpx.Response") -> ForgeError:
    status, said = reply.status_code, _message(reply)
    if status == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in said.lower():
        return rate_limited(reply)
    detail = f"GitHub answered {request} with {status}: {said}."
    if reply.is_server_error:
        return TransientError(detail)
    fix = _FIXES.get(status, "").format(access.credentials)
    return ForgeRejected(status, f"{detail} {fix}".strip())


def _message(reply: "httpx.Response") -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        said = reply.json()
        said = said.get("details", said)
        reasons = [
            e.get("message", e) if isinstance(e, dict) else e for e in said.get("errors", [])
        ]
        return one_line("; ".join(map(str, [said["message"], *reasons])), 400).rstrip(".")
    return reply.reason_phrase


@cache
def _ssl_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=file, capath=folder)


def _proxy(access: Access) -> str | None:
    api = Address.of(access.api_url)
    proxies = {name.removesuffix("_proxy"): value for name, value in access.network.items()}
    proxy = proxies.get(api.scheme) or proxies.get("all")
    if proxy is None or proxy_bypass_environment(api.host, proxies):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
