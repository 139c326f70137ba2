"""Reviews the pull requests of people with write access."""

from functools import partial
from typing import TYPE_CHECKING

from treadle_core.loop.duties import PullReview
from treadle_core.loop.shipments import Target
from treadle_core.routines.outing import Found, Outing
from treadle_core.shipping.account import check_account
from treadle_core.shipping.reviews import Reviews
from treadle_core.shipping.shapes import Pull

if TYPE_CHECKING:
    from treadle_core.shipping.api import Api

_MOST_TRIES = 3


def find(outing: Outing) -> Found:
    target, github = outing.require_github()
    loops = tuple(
        outing.plan(
            _matter(target, pull),
            goal=f"Review pull request #{pull.number}.\n\n{outing.routine.request.goal}",
            quoted=f"{pull.title}\n\n{pull.body or ''}",
            check="none",
            **dict.fromkeys(["ship", "minimize", "maximize"], False),
            **dict.fromkeys(["metric", "target", "race", "rounds"], None),
        )
        for pull in outing.ask(partial(_unreviewed, outing, target, github))
    )
    return Found(loops=loops, why_not="no pull request has a commit to review")


async def _unreviewed(outing: Outing, target: Target, github: str, api: "Api") -> list[Pull]:
    await check_account(api)
    reviews, found = Reviews(api, github), list[Pull]()
    for pull in await reviews.open_pulls():
        with outing.engine.store.read() as store:
            tries = store.census.states_about(_matter(target, pull).subject)
        is_open_to_us = len(tries) < _MOST_TRIES and all(state == "failed" for state in tries)
        if (
            len(found) < outing.routine.sample
            and is_open_to_us
            and not pull.draft
            and await reviews.is_trusted(pull)
            and not await reviews.has_reviewed(pull.number, pull.head.sha)
        ):
            found.append(pull)
    return found


def _matter(target: Target, pull: Pull) -> PullReview:
    return PullReview(target=target, number=pull.number, base=pull.base.sha, head=pull.head.sha)
