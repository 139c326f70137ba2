"""Who may write to a repository."""

from http import HTTPStatus
from urllib.parse import quote

from treadle_core.forges.errors import ForgeRejected
from treadle_core.forges.github.api import Api
from treadle_core.forges.github.models import Collaborator, User


class WriteAccess:
    """People only: never a bot, and never Treadle's own account."""

    def __init__(self, api: Api, repository: str) -> None:
        self._api = api
        self._repository = repository
        self._known: dict[str, bool] = {}

    async def include(self, user: User | None) -> bool:
        """An `author_association` will not do: a member may have read access only."""
        if user is None or user.type != "User" or self._api.access.is_own(user):
            return False
        if user.login not in self._known:
            self._known[user.login] = await self._permission(user.login) in ("admin", "write")
        return self._known[user.login]

    async def _permission(self, login: str) -> str:
        path = f"{self._repository}/collaborators/{quote(login, safe='')}/permission"
        try:
            return (await self._api.get(Collaborator, path)).permission
        except ForgeRejected as declined:
            if declined.status == HTTPStatus.NOT_FOUND:
                return "none"
            raise
