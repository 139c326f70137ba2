"""Makes sure of whom the token acts as."""

from functools import partial
from typing import TYPE_CHECKING

from treadle_core.refusal import Refused
from treadle_core.shipping.access import Access
from treadle_core.shipping.shapes import Repository, User
from treadle_core.shipping.trouble import PassingTrouble, Trouble

if TYPE_CHECKING:
    from treadle_core.shipping.api import Api


async def check_account(api: "Api") -> None:
    login, account = (await api.get(User, "/user")).login, api.access.account or ""
    if login.lower() != account.lower():
        raise Trouble(
            f"GITHUB_TOKEN acts as {login}, and not as {account}. "
            f"Use a token of {account}, or correct github.account in config.toml."
        )


def require_account(access: Access, repository: str | None = None) -> None:
    try:
        access.ask(partial(_check, repository))
    except PassingTrouble as trouble:
        raise Refused(f"{trouble} Try again later, or check GITHUB_API_URL.") from None
    except Trouble as trouble:
        raise Refused(str(trouble)) from None


async def _check(repository: str | None, api: "Api") -> None:
    await check_account(api)
    if repository and not (await api.get(Repository, f"/repos/{repository}")).permissions.push:
        raise Trouble(f"{api.access.account} may not push to {repository}. Give it write access.")
