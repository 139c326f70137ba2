"""Requests to GitHub: conditional, paged, and with each failure sorted by what would cure it."""

import json
import ssl
from collections.abc import Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager, suppress
from datetime import timedelta
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar
from urllib.parse import quote, urlencode
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from pydantic import BaseModel, JsonValue, ValidationError

from treadle_core.forges.addresses import Address
from treadle_core.forges.model import ForgeError, ForgeRateLimited, ForgeRejected, TransientError
from treadle_core.text import one_line
from .access import Access
from .models import Collaborator, User

if TYPE_CHECKING:
    import httpx

PAGE_SIZE = 100
_MAX_PAGES = 100
_TIMEOUT_S = 20
_VERSION = {"X-GitHub-Api-Version": "2022-11-28"}
_UNSTATED_WAIT = timedelta(minutes=1)
_SHORTEST_WAIT = timedelta(seconds=1)
_FIXES = {
    401: "Put a valid token in GITHUB_TOKEN.",
    403: "Give GITHUB_TOKEN that permission on the repository.",
    404: "Check the repository's name, and that GITHUB_TOKEN has access to it.",
}

Model = TypeVar("Model", bound=BaseModel)


class Page(NamedTuple):
    etag: str | None
    content: Any
    next: str | None


Cache = dict[str, Page]


class Api:
    """httpx drops the token from any redirect that leaves GitHub's origin."""

    def __init__(self, access: Access, pages: Cache) -> None:
        # Imported here, because it is slow and large, and most processes never ask GitHub.
        from githubkit import GitHub

        access.check()
        self.access = access
        self._pages = pages
        self._may_write: dict[str, bool] = {}
        self._open = AsyncExitStack()
        network = access.network
        self._github = GitHub(
            access.token,
            base_url=access.api_url,
            user_agent="treadle",
            timeout=_TIMEOUT_S,
            ssl_verify=_ssl_context(network.get("ssl_cert_file"), network.get("ssl_cert_dir")),
            trust_env=False,
            proxy=_proxy(access),
            http_cache=False,
            # Its retries sleep through rate limits, and would repeat a request that took effect.
            auto_retry=False,
        )

    async def __aenter__(self) -> Self:
        await self._open.enter_async_context(self._github)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    async def check_account(self) -> None:
        login, account = (await self.get(User, "/user")).login, self.access.account or ""
        if login.lower() != account.lower():
            raise ForgeError(
                f"GITHUB_TOKEN acts as {login}, and not as {account}. "
                f"Use a token of {account}, or correct github.account in config.toml."
            )

    async def is_writer(self, repository: str, user: User | None) -> bool:
        """Whether a person may push there. Never a bot, and never Treadle's own account."""
        if user is None or user.type != "User" or self.access.is_own(user):
            return False
        # An `author_association` will not do: an organisation's member may have read access only.
        path = f"/repos/{repository}/collaborators/{quote(user.login, safe='')}/permission"
        if path not in self._may_write:
            permission = "none"
            with unless_not_found():
                permission = (await self.get(Collaborator, path)).permission
            self._may_write[path] = permission in ("admin", "write")
        return self._may_write[path]

    async def get(self, model: type[Model], path: str) -> Model:
        with _as_forge_errors(f"GET {path}"):
            return model.model_validate((await self._page(path)).content)

    async def every(
        self, model: type[Model], path: str, *, under: str | None = None, **query: str
    ) -> list[Model]:
        found: list[Model] = []
        url = f"{path}?{urlencode({**query, 'per_page': PAGE_SIZE})}"
        with _as_forge_errors(f"GET {path}"):
            for _ in range(_MAX_PAGES):
                page = await self._page(url)
                items = page.content[under] if under else page.content
                found += map(model.model_validate, items)
                if page.next is None:
                    if len(items) >= PAGE_SIZE:
                        # Its ETag would stay the same when a further page appears.
                        self._pages.pop(url, None)
                    return found
                url = self._on_github(page.next)
        raise ForgeError(f"GitHub has more than {_MAX_PAGES} pages for {path}.")

    async def send(self, model: type[Model], method: str, path: str, **body: str) -> Model:
        with _as_forge_errors(f"{method} {path}"):
            reply = await self._github.arequest(method, path, json=body, headers=_VERSION)
            return model.model_validate_json(reply.content)

    async def tell(self, method: str, path: str, **body: JsonValue) -> None:
        with _as_forge_errors(f"{method} {path}"):
            await self._github.arequest(method, path, json=body or None, headers=_VERSION)

    async def query(self, model: type[Model], graphql: str, **variables: JsonValue) -> Model:
        with _as_forge_errors("a GraphQL query"):
            return model.model_validate(await self._github.async_graphql(graphql, variables))

    async def end_of(self, path: str, limit: int) -> str:
        """The last whole lines of a download, of which little more than `limit` is ever held."""
        end, size = b"", 0
        with _as_forge_errors(f"GET {path}"):
            reply = await self._github.arequest("GET", path, headers=_VERSION, stream=True)
            async with aclosing(reply.raw_response) as download:
                async for chunk in download.aiter_bytes():
                    end, size = (end + chunk)[-limit:], size + len(chunk)
        return (end.partition(b"\n")[2] if size > limit else end).decode("utf-8-sig", "replace")

    async def _page(self, url: str) -> Page:
        known = self._pages.get(url)
        condition = {"If-None-Match": known.etag} if known and known.etag else {}
        reply = await self._github.arequest("GET", url, headers=_VERSION | condition)
        if known and reply.status_code == HTTPStatus.NOT_MODIFIED:
            return known
        following = reply.raw_response.links.get("next", {}).get("url")
        self._pages[url] = page = Page(reply.headers.get("etag"), reply.json(), following)
        return page

    def _on_github(self, url: str) -> str:
        if Address.of(url).origin != Address.of(self.access.api_url).origin:
            raise ForgeError("GitHub's next page is on another host. Correct GITHUB_API_URL.")
        return url


@contextmanager
def unless_not_found() -> Iterator[None]:
    try:
        yield
    except ForgeRejected as rejected:
        if rejected.status != HTTPStatus.NOT_FOUND:
            raise


@contextmanager
def _as_forge_errors(request: str) -> Iterator[None]:
    import httpx
    from githubkit.exception import GraphQLFailed, RateLimitExceeded, RequestError, RequestFailed

    try:
        yield
    except RateLimitExceeded as error:
        raise ForgeRateLimited(max(error.retry_after, _SHORTEST_WAIT)) from None
    except RequestFailed as error:
        raise _refusal(request, error.response.raw_response) from None
    except GraphQLFailed as error:
        said = one_line("; ".join(one.message for one in error.response.errors or ()), 400)
        raise ForgeError(f"GitHub answered {request} with: {said}") from None
    except (RequestError, httpx.HTTPError) as error:
        cause = error.exc if isinstance(error, RequestError) else error
        reason = str(cause).rstrip(".") or type(cause).__name__
        raise TransientError(f"GitHub did not answer {request}: {reason}.") from None
    except (ValidationError, json.JSONDecodeError):
        raise TransientError(f"GitHub's answer to {request} could not be read.") from None


def _refusal(request: str, reply: "httpx.Response") -> ForgeError:
    status, said = reply.status_code, _message(reply)
    if status == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in said.lower():
        return ForgeRateLimited(_UNSTATED_WAIT)
    detail = f"GitHub answered {request} with {status}: {said}."
    if reply.is_server_error:
        return TransientError(detail)
    return ForgeRejected(status, f"{detail} {_FIXES.get(status, '')}".strip())


def _message(reply: "httpx.Response") -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        said = reply.json()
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
