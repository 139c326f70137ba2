"""Starts the child loops that a tick asked for, and hands their work back to the parent."""

import asyncio
import logging

from treadle_core.engine.engine import Engine, new_loop
from treadle_core.engine.hooks import Service
from treadle_core.files import write_whole
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.budget import Budget
from treadle_core.loop.events import Event
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Heir
from treadle_core.store.writer import Writer
from treadle_core.workspace.git import GitError
from .files import child_patch, child_requests
from .rules import consequences
from .state import Child, ChildrenState, ChildRequest, ChildStarted

_LOOK_EVERY_S = 0.5


class ChildrenService(Service):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def after_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> None:
        store.pass_on(consequences(before, after))

    async def before_job(self, loop: Loop) -> None:
        if loop[ChildrenState].children:
            await asyncio.to_thread(self._hand_back, loop)

    async def during_job(self, loop: Loop, folder: JobFolder) -> None:
        started = 0
        while loop.parent is None:
            await asyncio.sleep(_LOOK_EVERY_S)
            if (asked := len(child_requests(folder))) > started:
                await asyncio.to_thread(self._start_children, loop.id)
                started = asked

    def before_result(self, store: Writer, loop_id: str) -> None:
        parent = store.loop(loop_id)
        folder = JobFolder(self._engine.workspace(loop_id).job(parent.jobs))
        for place, request in enumerate(child_requests(folder)):
            if not store.has_heard(key := f"child:{loop_id}:{parent.jobs}:{place}"):
                store.add(child := self._child(store, parent, request))
                store.hear(key, child.id)
                started = Child(id=child.id, goal=request.goal, lent=request.max_cost)
                store.apply(loop_id, ChildStarted(child=started))

    def _start_children(self, loop_id: str) -> None:
        with self._engine.writing() as store:
            self.before_result(store, loop_id)

    def _child(self, store: Writer, parent: Loop, request: ChildRequest) -> Loop:
        """Its change reaches the world through the parent, and through the parent's gates."""
        heir = Heir(is_independent=False, has_the_same_goal=False, gates_of=None)
        spec = parent.spec.left_to(heir).but(
            goal=request.goal,
            base=parent.base if parent.spec.project else None,
            check=request.check,
            has_own_check=False,
            files=(),
            project=parent.spec.project and parent.spec.project.but(hidden_check=None),
        )
        origin = parent.origin.but(message=None)
        if card := self._engine.store.outbox.card(parent.id):
            origin = origin.but(channel=card.channel, thread=card.root)
        budget = Budget(max_ticks=parent.budget.max_ticks, max_cost=request.max_cost)
        return new_loop(store, origin, spec, budget).but(parent=parent.id)

    def _hand_back(self, parent: Loop) -> None:
        """Put each ended child's change where the parent's agent can read it."""
        for child in parent[ChildrenState].children:
            file = child_patch(self._engine.workspace(parent.id), child.id)
            if child.report and not file.exists() and (patch := self._patch(child.id)):
                write_whole(file, patch)

    def _patch(self, child_id: str) -> bytes:
        """Exact, unlike a diff that is shown, which is masked and may be cut."""
        child = self._engine.find(child_id)
        if child.baseline is None or child.checkpoint is None:
            return b""
        span = (child.base, child.commit)
        try:
            return self._engine.files.checkpoints(child).git.raw(
                "diff-tree", "-p", "--binary", *span
            )
        except GitError as error:
            logging.getLogger(__name__).error(
                "The change of %s cannot be read: %s", child_id, error
            )
            return b""
