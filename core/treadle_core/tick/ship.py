"""Sends a commit to the remote, and takes in what is newer there. Both are safe to run again."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TypeVar

from treadle_core.loop.moves import backoff
from treadle_core.loop.outcomes import NotShipped, Refreshed, Shipped
from treadle_core.loop.shipments import Shipment
from treadle_core.sandbox.supervisor import CutShort
from treadle_core.shipping.account import check_account
from treadle_core.shipping.leaks import require_no_secret
from treadle_core.shipping.merging import Merged, merge_in, require_same_submodules
from treadle_core.shipping.pulls import Pulls, shipped_branch
from treadle_core.shipping.remote import Remote, Tips, contains, trouble_of, unseen_base
from treadle_core.shipping.shapes import Pull
from treadle_core.shipping.trouble import ForeignCommits, PassingTrouble, Throttled, Trouble
from treadle_core.tick.context import Context
from treadle_core.workspace.git import GitError

_LOOK_EVERY_S = 0.05
Answer = TypeVar("Answer")


def ship(job: Context) -> Shipped | NotShipped:
    try:
        return Shipped(
            shipment=_to_github(job) if job.order.github else Shipment(commit=_push(job))
        )
    except Trouble as trouble:
        return _not_shipped(job, trouble)


def why_it_cannot_ship(job: Context, base: str) -> NotShipped | None:
    """Asked before any spend. A remote that is only out of reach for now is no reason."""
    if job.loop.spec.ship is None:
        return None
    try:
        with _remote(job) as remote:
            _require_base(job, remote, remote.fetch(), base)
            remote.rehearse_push(base)
    except Trouble as trouble:
        return None if isinstance(trouble, PassingTrouble) else _not_shipped(job, trouble)
    return None


def refresh(job: Context) -> Refreshed | NotShipped:
    try:
        with _remote(job) as remote:
            return _take_in(job, remote)
    except Trouble as trouble:
        return _not_shipped(job, trouble)


def _to_github(job: Context) -> Shipment:
    found, earlier = _ask(job, _find), job.loop.shipment
    if found and not found.is_open:
        # A push would only bring back a branch that nobody is looking at.
        commit = earlier.commit if earlier else found.head.sha
        return Shipment(commit=commit, pull_request=found.standing)
    commit = _push(job)
    pull = _ask(job, lambda pulls: pulls.update(found, job.mask) if found else pulls.open(job.mask))
    # GitHub takes a moment to notice a push.
    standing = pull.standing.but(head=commit) if pull.is_open else pull.standing
    return Shipment(commit=commit, pull_request=standing)


async def _find(pulls: Pulls) -> Pull | None:
    await check_account(pulls.api)
    return await pulls.find()


def _push(job: Context) -> str:
    assert job.loop.baseline
    assert job.loop.checkpoint
    commit = job.loop.checkpoint.commit
    with _remote(job) as remote:
        tips = remote.fetch()
        _require_base(job, remote, tips, job.loop.baseline.start.commit)
        remote.require_no_foreign_commits(commit, tips)
        if tips.branch != commit:
            require_no_secret(job.vault, [commit, "--not", *tips.commits], job.mask, job.loop.id)
            remote.push(commit, tips)
    return commit


def _require_base(job: Context, remote: Remote, tips: Tips, base: str) -> None:
    if not contains(job.vault, tips.base, base):
        raise Trouble(unseen_base(remote.target.base_branch))


def _take_in(job: Context, remote: Remote) -> Refreshed:
    assert job.loop.checkpoint
    tips, merged = remote.fetch(), Merged(job.loop.checkpoint.commit)
    for name, tip in ((remote.branch, tips.branch), (remote.target.base_branch, tips.base)):
        if tip:
            remote.fetch_large_files(tip, tips)
            merged = merge_in(job.vault, merged, tip, name)
    require_same_submodules(job.vault, job.loop.checkpoint.commit, merged.commit)
    job.vault.git("update-ref", f"refs/remotes/origin/{remote.target.base_branch}", tips.base)
    return Refreshed(
        base=job.vault.checkpoint(tips.base, tips.base),
        checkpoint=job.vault.checkpoint(tips.base, merged.commit),
        conflicts=merged.conflicts,
    )


@contextmanager
def _remote(job: Context) -> Iterator[Remote]:
    assert job.loop.spec.ship
    with job.supervisor.watching(job.order.setup_limit) as watch:
        try:
            yield Remote(job.vault, job.loop.spec.ship, shipped_branch(job.loop), job.order.github)
        except GitError as error:
            if job.supervisor.is_cut:
                raise CutShort from None
            if watch.timed_out:
                raise PassingTrouble("The remote took too long to answer.") from None
            raise trouble_of(error) from None


def _ask(job: Context, question: Callable[[Pulls], Awaitable[Answer]]) -> Answer:
    async def connected() -> Answer:
        assert job.order.github
        async with job.order.github.connect() as api:
            return await question(Pulls(api, job.loop))

    return asyncio.run(_unless_cut(job, connected()))


async def _unless_cut(job: Context, work: Coroutine[None, None, Answer]) -> Answer:
    """The supervisor ends programs, and a request is not one."""
    task = asyncio.create_task(work)
    while not task.done():
        if job.supervisor.is_cut:
            task.cancel()
            raise CutShort
        await asyncio.wait([task], timeout=_LOOK_EVERY_S)
    return task.result()


def _not_shipped(job: Context, trouble: Trouble) -> NotShipped:
    wait = trouble.wait if isinstance(trouble, Throttled) else backoff(job.loop)
    return NotShipped(
        detail=job.mask(str(trouble)),
        retry_at=datetime.now(UTC) + wait if isinstance(trouble, PassingTrouble) else None,
        has_foreign_commits=isinstance(trouble, ForeignCommits),
    )
