"""Looks for work while the crew is idle, and only offers it. It runs no agent."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice, zip_longest

from treadle_core.config.schema import is_git_url
from treadle_core.excerpts import one_line
from treadle_core.fleet.bulletins import Offered
from treadle_core.fleet.records import Offer
from treadle_core.routines.outing import Found, Outing
from treadle_core.shipping.issues import DONE, NEEDS_HUMAN, READY, STUCK, Issues
from treadle_core.workspace.git import printable

_UNFINISHED_FOR = timedelta(days=7)
_MARKER = r"(#|//|/\*|--) *(TODO|FIXME)\b"
_MOST_MARKER_BYTES = 200_000


def find(outing: Outing) -> Found:
    name = outing.routine.name
    with outing.engine.store.read() as store:
        if store.active():
            return Found(why_not="the crew is at work")
        made = {offer.key for offer in store.logbook.record(name, outing.now).offers}
    sources = (_unfinished(outing), _issues(outing), _markers(outing))
    in_turn = chain.from_iterable(zip_longest(*sources))
    new = (offer for offer in in_turn if offer and offer.key not in made)
    offers = tuple(map(outing.settings.mask.model, islice(new, outing.routine.sample)))
    news = Offered(routine=name, offers=offers) if offers else None
    return Found(news=news, why_not="it found nothing new to offer")


def _unfinished(outing: Outing) -> Iterator[Offer]:
    with outing.engine.store.read() as store:
        loops = store.census.ended_as("exhausted", outing.project[0], outing.now - _UNFINISHED_FOR)
    for loop in loops:
        if loop.has_a_change and not loop.only_inspects:
            why = f"Loop {loop.id} ran out of budget, and this goes on from its work."
            yield _offer(outing, loop.id, loop.spec.goal, why, loop.spec.goal).but(fork_of=loop.id)


def _issues(outing: Outing) -> Iterator[Offer]:
    target = outing.target if "GITHUB_TOKEN" in outing.settings.env else None
    if target is None or (github := target.github) is None:
        return
    for issue in outing.ask(lambda api: Issues(api, github).open(assignee="none")):
        if not issue.label_names & {READY, STUCK, NEEDS_HUMAN, DONE}:
            goal, why = f"Resolve issue #{issue.number}.", f"Issue #{issue.number} is unassigned."
            offer = _offer(outing, f"#{issue.number}", issue.title, why, goal)
            yield offer.but(quoted=f"{issue.title}\n\n{issue.body or ''}"[:8_000])


def _markers(outing: Outing) -> Iterator[Offer]:
    project = outing.project[1]
    search = (
        "grep",
        "-z",
        "-n",
        "-I",
        "-E",
        _MARKER,
        project.base or "HEAD",
        "--",
        project.workdir,
    )
    found = (
        None if is_git_url(project.repo) else outing.engine.git.maybe("-C", project.repo, *search)
    )
    for line in printable((found or "")[:_MOST_MARKER_BYTES]).split("\n"):
        if line.count("\0") == 2:
            place, number, text = line.split("\0")
            path = place.partition(":")[2]
            goal = "Do what the quoted note in the code asks for, and remove the note."
            offer = _offer(outing, f"{path} {text.strip()}", text, f"{path}:{number}", goal)
            yield offer.but(quoted=f"{path}:{number}: {one_line(text, 500)}")


def _offer(outing: Outing, identity: str, title: str, why: str, goal: str) -> Offer:
    request = outing.routine.request
    return Offer(
        key=hashlib.sha256(f"{outing.project[0]} {identity}".encode()).hexdigest()[:8],
        title=one_line(title, 120),
        why=one_line(why, 200),
        goal=f"{goal}\n\n{request.goal}".strip(),
        project=outing.project[0],
        ship=request.ship,
    )
