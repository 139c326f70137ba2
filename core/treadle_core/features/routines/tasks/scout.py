"""Looks for work while the routines are idle, and only offers it. It runs no agent."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice, zip_longest

from treadle_core.config.values import is_git_url
from treadle_core.features.routines.records import Offer, Offered
from treadle_core.features.routines.run_context import Found, RunContext
from treadle_core.features.routines.store import RoutineStore
from treadle_core.features.shipping.options import ShippingOptions
from treadle_core.forges.github.issues import DONE, NEEDS_HUMAN, READY, STUCK, Issues
from treadle_core.text import one_line
from treadle_core.workspace.git import printable

_UNFINISHED_FOR = timedelta(days=7)
_MARKER = r"(#|//|/\*|--) *(TODO|FIXME)\b"
_MOST_MARKER_BYTES = 200_000


def find(context: RunContext) -> Found:
    name = context.routine.name
    with context.engine.store.read() as store:
        if store.active():
            return Found(why_not="loops are at work")
        made = {offer.key for offer in RoutineStore(store).record(name, context.now).offers}
    sources = (_unfinished(context), _issues(context), _markers(context))
    in_turn = chain.from_iterable(zip_longest(*sources))
    new = (offer for offer in in_turn if offer and offer.key not in made)
    offers = tuple(map(context.settings.mask.model, islice(new, context.routine.sample)))
    news = Offered(routine=name, offers=offers) if offers else None
    return Found(news=news, why_not="it found nothing new to offer")


def _unfinished(context: RunContext) -> Iterator[Offer]:
    since = context.now - _UNFINISHED_FOR
    with context.engine.store.read() as store:
        loops = RoutineStore(store).ended_as("exhausted", context.project[0], since)
    for loop in loops:
        if loop.has_a_change and not loop.traits.only_inspects:
            why = f"Loop {loop.id} ran out of budget, and this goes on from its work."
            yield _offer(context, loop.id, loop.spec.goal, why, loop.spec.goal).but(fork_of=loop.id)


def _issues(context: RunContext) -> Iterator[Offer]:
    target = context.target if "GITHUB_TOKEN" in context.settings.env else None
    if target is None or (github := target.repository) is None:
        return
    for issue in context.ask(lambda api: Issues(api, github).open(assignee="none")):
        if not issue.label_names & {READY, STUCK, NEEDS_HUMAN, DONE}:
            goal, why = f"Resolve issue #{issue.number}.", f"Issue #{issue.number} is unassigned."
            offer = _offer(context, f"#{issue.number}", issue.title, why, goal)
            yield offer.but(quoted=f"{issue.title}\n\n{issue.body or ''}"[:8_000])


def _markers(context: RunContext) -> Iterator[Offer]:
    project = context.project[1]
    if is_git_url(project.repo):
        return
    search = ("grep", "-z", "-n", "-I", "-E", _MARKER, project.base or "HEAD")
    found = context.engine.git.maybe("-C", project.repo, *search, "--", project.workdir)
    for line in printable((found or "")[:_MOST_MARKER_BYTES]).split("\n"):
        if line.count("\0") == 2:
            place, number, text = line.split("\0")
            path = place.partition(":")[2]
            goal = "Do what the quoted note in the code asks for, and remove the note."
            offer = _offer(context, f"{path} {text.strip()}", text, f"{path}:{number}", goal)
            yield offer.but(quoted=f"{path}:{number}: {one_line(text, 500)}")


def _offer(context: RunContext, identity: str, title: str, why: str, goal: str) -> Offer:
    request = context.routine.request
    return Offer(
        key=hashlib.sha256(f"{context.project[0]} {identity}".encode()).hexdigest()[:8],
        title=one_line(title, 120),
        why=one_line(why, 200),
        goal=f"{goal}\n\n{request.goal}".strip(),
        project=context.project[0],
        ship=request[ShippingOptions].ship,
    )
