"""Requests about one repository: signed in, conditional and paged."""

import asyncio
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel, JsonValue

from treadle_core.forges.addresses import Address
from treadle_core.forges.model import ForgeError
from treadle_core.text import one_line
from .access import Access
from .models import Collaborator, User
from .sign_in import forget_tokens, sign_in
from .transport import as_forge_errors, client_options, rate_limited, unless_rejected

if TYPE_CHECKING:
    import httpx

PAGE_SIZE = 100
_MAX_PAGES = 100

Model = TypeVar("Model", bound=BaseModel)


class Page(NamedTuple):
    etag: str | None
    content: Any
    next: str | None


Cache = dict[str, Page]


class Api:
    def __init__(self, access: Access, repository: str | None, pages: Cache) -> None:
        self.access = access
        self._repository = repository or ""
        self._pages = pages
        self._may_write: dict[str, bool] = {}

    async def __aenter__(self) -> Self:
        import httpx

        self._login = await asyncio.to_thread(sign_in, self.access, self._repository)
        self._client = httpx.AsyncClient(**client_options(self.access, self._login.token))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    def is_own(self, user: User | None) -> bool:
        """A person may be using that account too."""
        return user is not None and user.login.lower() == self._login.account.lower()

    async def check_account(self) -> None:
        """An App can only be itself."""
        if self.access.app_id:
            return
        login, account = (await self.get(User, "/user")).login, self.access.account or ""
        if login.lower() != account.lower():
            raise ForgeError(
                f"GITHUB_TOKEN acts as {login}, and not as {account}. "
                f"Use a token of {account}, or correct github.account in config.toml."
            )

    async def is_writer(self, repository: str, user: User | None) -> bool:
        """Whether a person may push there. Never a bot."""
        if user is None or user.type != "User":
            return False
        # An `author_association` will not do: an organisation's member may have read access only.
        path = f"/repos/{repository}/collaborators/{quote(user.login, safe='')}/permission"
        if path not in self._may_write:
            permission = "none"
            with unless_rejected(404):
                permission = (await self.get(Collaborator, path)).permission
            self._may_write[path] = permission in ("admin", "write")
        return self._may_write[path]

    async def get(self, model: type[Model], path: str) -> Model:
        with as_forge_errors(self.access, f"GET {path}"):
            return model.model_validate((await self._page(path)).content)

    async def every(
        self, model: type[Model], path: str, *, under: str | None = None, **query: str
    ) -> list[Model]:
        found: list[Model] = []
        url = f"{path}?{urlencode({**query, 'per_page': PAGE_SIZE})}"
        with as_forge_errors(self.access, f"GET {path}"):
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

    async def send(self, model: type[Model], method: str, path: str, **body: JsonValue) -> Model:
        with as_forge_errors(self.access, f"{method} {path}"):
            return model.model_validate_json((await self._request(method, path, body)).content)

    async def tell(self, method: str, path: str, **body: JsonValue) -> None:
        with as_forge_errors(self.access, f"{method} {path}"):
            await self._request(method, path, body)

    async def query(self, model: type[Model], graphql: str, **variables: JsonValue) -> Model:
        """The query is given the repository's `$owner` and `$name`."""
        owner, _, name = self._repository.partition("/")
        asked = {"query": graphql, "variables": {"owner": owner, "name": name, **variables}}
        with as_forge_errors(self.access, "a GraphQL query"):
            url = f"{self.access.api_url.removesuffix('/v3')}/graphql"
            reply = await self._request("POST", url, asked)
            if not (errors := reply.json().get("errors")):
                return model.model_validate(reply.json().get("data"))
        if any(error.get("type") == "RATE_LIMITED" for error in errors):
            raise rate_limited(reply)
        said = one_line("; ".join(error.get("message", "") for error in errors), 400)
        raise ForgeError(f"GitHub answered a GraphQL query with: {said}")

    async def end_of(self, path: str, limit: int) -> str:
        """The last whole lines of a download, of which little more than `limit` is ever held."""
        end, size = b"", 0
        with as_forge_errors(self.access, f"GET {path}"):
            async with self._client.stream("GET", path) as download:
                if download.is_error:
                    await download.aread()
                async for chunk in download.raise_for_status().aiter_bytes():
                    end, size = (end + chunk)[-limit:], size + len(chunk)
        return (end.partition(b"\n")[2] if size > limit else end).decode("utf-8-sig", "replace")

    async def _page(self, url: str) -> Page:
        known = self._pages.get(url)
        reply = await self._request("GET", url, etag=known.etag if known else None)
        if known and reply.status_code == HTTPStatus.NOT_MODIFIED:
            return known
        following = reply.links.get("next", {}).get("url")
        self._pages[url] = page = Page(reply.headers.get("etag"), reply.json(), following)
        return page

    async def _request(
        self, method: str, url: str, body: object = None, etag: str | None = None
    ) -> "httpx.Response":
        condition = {"If-None-Match": etag} if etag else {}
        reply = await self._client.request(method, url, json=body or None, headers=condition)
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            forget_tokens()
        return reply if reply.status_code == HTTPStatus.NOT_MODIFIED else reply.raise_for_status()

    def _on_github(self, url: str) -> str:
        if Address.of(url).origin != Address.of(self.access.api_url).origin:
            raise ForgeError("GitHub's next page is on another host. Correct GITHUB_API_URL.")
        return url
