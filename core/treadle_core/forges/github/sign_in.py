"""The token that Treadle acts with: a person's own, or one that a GitHub App gets for an hour."""

import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import JsonValue

from treadle_core.config.environment import GITHUB_APP_KEY
from treadle_core.forges.model import ForgeError
from .access import Access
from .models import App, GitHubModel, Installation, InstallationToken
from .transport import as_forge_errors, client_options

Model = TypeVar("Model", bound=GitHubModel)
# So that a token outlasts the push that it is fetched for.
_RENEW_BEFORE = timedelta(minutes=20)


class Login(NamedTuple):
    account: str
    token: str
    expires_at: datetime = datetime.max.replace(tzinfo=UTC)


_of_apps: dict[tuple[str | None, ...], Login] = {}


def sign_in(access: Access, repository: str) -> Login:
    """Blocks. An App's token is good for this one repository."""
    access.check()
    if access.app_id is None:
        return Login(access.account or "", access.token or "")
    key = (access.api_url, access.app_id, access.app_key, repository.lower())
    if key not in _of_apps or _of_apps[key].expires_at - _RENEW_BEFORE < datetime.now(UTC):
        _of_apps[key] = _new_login(access, repository)
    return _of_apps[key]


def forget_tokens() -> None:
    """One has been refused, and may have been revoked."""
    _of_apps.clear()


def account_of_the_app(access: Access) -> str:
    access.check()
    return f"{_as_the_app(access, App, 'GET', '/app').slug}[bot]"


def _new_login(access: Access, repository: str) -> Login:
    found = _as_the_app(access, Installation, "GET", f"/repos/{repository}/installation")
    path, name = f"/app/installations/{found.id}/access_tokens", repository.partition("/")[2]
    made = _as_the_app(access, InstallationToken, "POST", path, repositories=[name])
    for needed in ("contents", "pull_requests"):
        if made.permissions.get(needed) != "write":
            raise ForgeError(
                f"The GitHub App may not write the {needed.replace('_', ' ')} of {repository}. "
                "Give it that permission."
            )
    return Login(f"{found.app_slug}[bot]", made.token, made.expires_at)


def _as_the_app(
    access: Access, model: type[Model], method: str, path: str, **body: JsonValue
) -> Model:
    import httpx

    options = client_options(access, _web_token(access))
    with as_forge_errors(access, f"{method} {path}"), httpx.Client(**options) as client:
        reply = client.request(method, path, json=body or None).raise_for_status()
        return model.model_validate_json(reply.content)


def _web_token(access: Access) -> str:
    import jwt

    key, now = (access.app_key or "").replace("\\n", "\n"), int(time.time())
    # GitHub allows ten minutes, and its clock may be behind.
    claims = {"iat": now - 60, "exp": now + 480, "iss": access.app_id}
    try:
        pem = key if "-----" in key else Path(os.path.expanduser(key)).read_text("utf-8-sig")  # noqa: PTH111
        return jwt.encode(claims, pem, "RS256")
    except (OSError, ValueError, TypeError, AttributeError, jwt.PyJWTError):
        raise ForgeError(
            f"{GITHUB_APP_KEY} needs the App's private key, or the full path of its .pem file."
        ) from None
