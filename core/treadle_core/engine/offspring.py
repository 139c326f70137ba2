"""Starts the child loops that a tick asked for, and hands their work back to the parent."""

from treadle_core.engine.births import new_loop
from treadle_core.engine.engine import Engine
from treadle_core.files import write_whole
from treadle_core.loop.budget import Budget
from treadle_core.loop.events import ChildStarted
from treadle_core.loop.family import ChildRequest
from treadle_core.loop.model import Child, Loop
from treadle_core.origin import Origin
from treadle_core.store.writer import Writer
from treadle_core.tick.folder import JobFolder
from treadle_core.tick.mail import child_patch


def start_children(engine: Engine, store: Writer, parent_id: str) -> None:
    parent = store.loop(parent_id)
    requests = JobFolder(engine.workspace(parent_id).job(parent.jobs)).child_requests()
    for place, request in enumerate(requests):
        key = f"child:{parent_id}:{parent.jobs}:{place}"
        if not store.has_heard(key):
            child = _child(store, parent, request, _beside(engine, parent))
            store.add(child)
            store.hear(key, child.id)
            started = Child(id=child.id, goal=request.goal, lent=request.max_cost)
            store.apply(parent_id, ChildStarted(child=started))


def _child(store: Writer, parent: Loop, request: ChildRequest, origin: Origin) -> Loop:
    assert parent.baseline
    spec = parent.spec.but(
        goal=request.goal,
        base=parent.baseline.start.commit if parent.spec.project else None,
        check=request.check,
        has_own_check=False,
        files=(),
        # Its change reaches the world through the parent, and through the parent's gates.
        project=parent.spec.project and parent.spec.project.but(hidden_check=None),
        review="none",
        ship=None,
        metric=None,
        field=None,
        duty=parent.spec.duty and parent.spec.duty.handed_down,
    )
    budget = Budget(max_ticks=parent.budget.max_ticks, max_cost=request.max_cost)
    return new_loop(store, origin, spec, budget).but(parent=parent.id)


def _beside(engine: Engine, parent: Loop) -> Origin:
    """The parent's origin, narrowed to the thread of its card."""
    card = engine.store.outbox.card(parent.id)
    origin = parent.origin.but(message=None)
    return origin.but(channel=card.channel, thread=card.root) if card else origin


def hand_back(engine: Engine, parent: Loop) -> None:
    """Put each ended child's change where the parent's agent can read it."""
    for child in parent.children:
        file = child_patch(engine.workspace(parent.id), child.id)
        if child.report and not file.exists() and (patch := _patch(engine, engine.find(child.id))):
            write_whole(file, patch)


def _patch(engine: Engine, child: Loop) -> bytes:
    """Exact, unlike a diff that is shown, which is masked and may be cut."""
    if child.baseline is None or child.checkpoint is None:
        return b""
    span = (child.baseline.start.commit, child.checkpoint.commit)
    return engine.luggage.vault_of(child).git.raw("diff-tree", "-p", "--binary", *span)
