"""What the repository's writers say on a pull request."""

from treadle_core.excerpts import head, one_line
from treadle_core.loop.shipments import Feedback
from treadle_core.masking import Masker
from treadle_core.shipping.pulls import Pulls
from treadle_core.shipping.shapes import Remark
from treadle_core.shipping.writers import Writers

MAX_REMARKS = 30
MAX_REMARK_CHARACTERS = 4_000
_DECISIONS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


class Remarks:
    def __init__(self, pulls: Pulls, number: int) -> None:
        self._pulls = pulls
        self._number = number
        self._writers = Writers(pulls.api, pulls.repository)

    async def unheard(self, mask: Masker) -> list[Feedback]:
        """Any beyond the limit are still unheard at the next look."""
        said = {
            "review": [r for r in await self._reviews() if _asks_for_work(r)],
            "line": await self._listed("pulls", "comments"),
            "comment": await self._listed("issues", "comments"),
        }
        found = [
            _feedback(key, remark, mask)
            for kind, remarks in said.items()
            for remark in remarks
            if (key := f"{kind}:{remark.id}") not in self._pulls.loop.feedback_heard
            and (remark.body or "").strip()
            and await self._writers.include(remark.user)
        ]
        return found[:MAX_REMARKS]

    async def hold_it_back(self) -> bool:
        """Whether a writer's last decision is to ask for changes."""
        last = {r.user: r.state for r in await self._reviews() if r.state in _DECISIONS}
        objectors = [user for user, state in last.items() if state == "CHANGES_REQUESTED"]
        return any([await self._writers.include(user) for user in objectors])

    async def _reviews(self) -> list[Remark]:
        return await self._listed("pulls", "reviews")

    async def _listed(self, side: str, what: str) -> list[Remark]:
        path = f"{self._pulls.repository}/{side}/{self._number}/{what}"
        return await self._pulls.api.every(Remark, path)


def _asks_for_work(review: Remark) -> bool:
    return review.state in ("CHANGES_REQUESTED", "COMMENTED")


def _feedback(key: str, remark: Remark, mask: Masker) -> Feedback:
    assert remark.user
    line = remark.line or remark.original_line
    place = f" on {remark.path}{f':{line}' if line else ''}" if remark.path else ""
    verb = "asked for changes" if remark.state == "CHANGES_REQUESTED" else "commented"
    return Feedback(
        id=key,
        kind="comment",
        title=one_line(mask(f"{remark.user.login} {verb}{place}"), 300),
        text=head(mask(remark.body or ""), MAX_REMARK_CHARACTERS),
    )
