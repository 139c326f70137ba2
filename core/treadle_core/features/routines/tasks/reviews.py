"""Reviews the pull requests of people with write access."""

from functools import partial

from treadle_core.features.routines.run_context import Found, RunContext
from treadle_core.features.routines.state import PullReview
from treadle_core.features.routines.store import RoutineStore
from treadle_core.forges.github.api import Api
from treadle_core.forges.github.models import Pull
from treadle_core.forges.github.reviews import Reviews
from treadle_core.forges.model import ShipTarget

_MOST_TRIES = 3


def find(context: RunContext) -> Found:
    target, github = context.require_github()
    loops = tuple(
        context.plan(
            _subject(target, pull),
            goal=f"Review pull request #{pull.number}.\n\n{context.routine.request.goal}",
            quoted=f"{pull.title}\n\n{pull.body or ''}",
            check="none",
            **dict.fromkeys(["ship", "minimize", "maximize"], False),
            **dict.fromkeys(["metric", "target", "race", "rounds"], None),
        )
        for pull in context.ask(partial(_unreviewed, context, target, github))
    )
    return Found(loops=loops, why_not="no pull request has a commit to review")


async def _unreviewed(context: RunContext, target: ShipTarget, github: str, api: Api) -> list[Pull]:
    await api.check_account()
    reviews, found = Reviews(api, github), list[Pull]()
    for pull in await reviews.open_pulls():
        with context.engine.store.read() as store:
            tries = RoutineStore(store).states_about(_subject(target, pull).key)
        is_open_to_us = len(tries) < _MOST_TRIES and all(state == "failed" for state in tries)
        if (
            len(found) < context.routine.sample
            and is_open_to_us
            and not pull.draft
            and await reviews.is_trusted(pull)
            and not await reviews.has_reviewed(pull.number, pull.head.sha)
        ):
            found.append(pull)
    return found


def _subject(target: ShipTarget, pull: Pull) -> PullReview:
    return PullReview(target=target, number=pull.number, base=pull.base.sha, head=pull.head.sha)
