"""Puts commits that are fit to merge in the place of a loop's ticks. The files stay the same.

The ticks' own commits stay in the checkpoint repo, for `log`, `rewind` and `fork`.
"""

from collections.abc import Iterator

from treadle_core.loop.evidence import Checkpoint, Milestone
from treadle_core.loop.model import root_id
from treadle_core.workspace.commit_message import LOOP_TRAILER, message_of, subject_of
from .context import JobContext

RECENT_SUBJECTS = 8


def recent_subjects(ctx: JobContext, base: str) -> tuple[str, ...]:
    if ctx.loop.spec.project is None:
        return ()
    listing = ("log", f"-{RECENT_SUBJECTS}", "--no-merges", "--format=%<(100,trunc)%s", base, "--")
    lines = ctx.checkpoints.git.text(*listing, limit=10_000).splitlines()
    return tuple(ctx.mask(line.strip()) for line in lines)


def fit_to_merge(ctx: JobContext) -> Checkpoint:
    """The loop's own checkpoint, if that is fit already or may no longer be replaced."""
    loop, git = ctx.loop, ctx.checkpoints.git
    assert loop.checkpoint
    if loop.commit == loop.base or loop.commit in loop.traits.kept_commits:
        return loop.checkpoint
    parents = _parents(ctx)
    about = f"--format=%H %T %(trailers:key={LOOP_TRAILER},valueonly,separator=%x2C) %s"
    lines = git("log", "--no-walk", about, loop.commit, parents[0], "--").split("\n")
    facts = {commit: rest for commit, *rest in (line.split(" ", 3) for line in lines)}
    (_, is_fit, subject), (tree_before, _, subject_before) = facts[loop.commit], facts[parents[0]]
    if len(parents) == 1 and tree_before == loop.checkpoint.tree:
        return loop.checkpoint.but(commit=parents[0])

    milestones = _milestones_on_the_base(ctx) if parents == [loop.base] else ()
    earlier = [one for one in milestones if one.tree != loop.checkpoint.tree]
    title, why = loop.account
    if parents[1:] and subject_of(title or "") in ("", subject_before):
        title, why = "Merge newer commits into this branch", "Others have moved on meanwhile."
    elif not title or title in (one.title for one in earlier):
        title = loop.spec.goal
    if is_fit and subject == subject_of(ctx.mask(title)):
        return loop.checkpoint
    why = why or f"The goal was: {loop.spec.goal}"
    for one in (*earlier, Milestone(tree=loop.checkpoint.tree, title=title, body=why)):
        if one.tree != tree_before or parents[1:]:
            parents, tree_before = [_commit(ctx, one, parents)], one.tree
    return loop.checkpoint.but(commit=parents[0])


def _milestones_on_the_base(ctx: JobContext) -> Iterator[Milestone]:
    """Each with what has been merged in since. One that conflicts with that is left to the next."""
    base, checkpoints = ctx.loop.base, ctx.checkpoints
    for one in ctx.loop.traits.milestones:
        if one.base is None or one.base == base:
            yield one
            continue
        as_it_was = checkpoints.commit_on(one.base, one.tree, "A step")
        if tree := checkpoints.git.maybe("merge-tree", "--write-tree", as_it_was, base):
            yield one.but(tree=tree)


def _parents(ctx: JobContext) -> list[str]:
    """The newest commits that must stay in its history."""
    loop, checkpoints = ctx.loop, ctx.checkpoints
    others = (*reversed(loop.traits.kept_commits), *_taken_up(ctx))
    # As a parent, one that the loop has not taken in would have its changes undone.
    inside = (commit for commit in others if checkpoints.contains(loop.commit, commit))
    kept = [*dict.fromkeys([*inside, loop.base])]
    tips = checkpoints.git("merge-base", "--independent", *kept).split() if kept[1:] else kept
    return [commit for commit in kept if commit in tips]


def _commit(ctx: JobContext, milestone: Milestone, parents: list[str]) -> str:
    committer, trailers = ctx.input.committer, {LOOP_TRAILER: root_id(ctx.loop.id)}
    if committer.signs_off:
        trailers["Signed-off-by"] = str(committer.writes_as)
    subject = subject_of(ctx.mask(milestone.title))
    message = message_of(subject, ctx.mask(milestone.body), trailers)
    return committer.commit(ctx.checkpoints, milestone.tree, parents, message)


def _taken_up(ctx: JobContext) -> list[str]:
    """The newest delivered commits that a person has since pushed, merged or built on."""
    delivery, project = ctx.loop.delivery, ctx.loop.spec.project
    if not (delivery and project and (tip := delivery.tip_of_the_branch)):
        return []
    others = ("--not", ctx.loop.base, "--remotes", f"--exclude={delivery.branch}", "--branches")
    listing = ("-C", project.repo, "rev-list", "--boundary", tip, *others, "--")
    if (listed := ctx.checkpoints.remote.maybe(*listing)) is None:
        return []
    return [line[1:] for line in listed.split() if line[0] == "-"] if listed else [tip]
