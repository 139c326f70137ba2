"""Finds the steps that may pass only because what they search is gone."""

import posixpath
import re
from collections.abc import Iterator

from treadle_core.jobs.context import JobContext
from treadle_core.loop.evidence import Concern
from treadle_core.text import head
from treadle_core.workspace.checkpoint_repo import ABSENT
from treadle_core.workspace.git import printable
from .state import PlanSpec

_SEARCH = re.compile(r"""\b(?:[ef]?grep|rg|cat) (?:"[^"]*"|'[^']*'|[^;&|\n])*""")


def searched_and_gone(ctx: JobContext, commit: str) -> Iterator[Concern]:
    """`! grep secret deploy.sh` passes once that file has another name."""
    changes = ctx.checkpoints.changes(ctx.loop.base, commit)
    if not (deleted := [one.path for one in changes if one.after.mode == ABSENT]):
        return
    left = ctx.checkpoints.entries(commit)
    for step in ctx.loop.spec[PlanSpec].steps:
        for word in re.findall(r"[\w./*-]+", " ".join(_SEARCH.findall(step.check or ""))):
            target = posixpath.normpath(posixpath.join(ctx.loop.spec.workdir, word))
            is_inside = re.compile(re.escape(target).replace(r"\*", "[^/]*") + "(/|$)").match
            if (gone := [*filter(is_inside, deleted)]) and not any(map(is_inside, left)):
                text = f"The check of “{head(step.title, 100)}” searches this, which is now gone."
                yield Concern(path=printable(gone[0]), line=1, text=text)
