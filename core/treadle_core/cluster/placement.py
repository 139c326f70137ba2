"""Which of the installation's loops one worker takes. Each worker decides only for itself."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from treadle_core.engine.worker_info import WorkerInfo
from treadle_core.loop.events import Held
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import RemoteHold
from treadle_core.store.reader import Active
from treadle_core.store.writer import Writer
from treadle_core.text import one_line
from .job_queue import dispatch
from .worker_registry import WorkerRegistry

_TRY_AGAIN_AFTER = timedelta(minutes=1)


class Placement:
    is_the_only_one = False

    def __init__(self, store: Writer, name: str, stale_after_s: float) -> None:
        self._store = store
        self._registry = WorkerRegistry(store)
        workers = self._registry.workers()
        self._me = next((one for one in workers if one.name == name), None)
        self._staying = {one.name for one in workers if not one.is_draining}
        # One that has gone quiet keeps its loops until it is taken over, and is given no more.
        self._available = [w for w in workers if not w.is_draining and w.silent_s < stale_after_s]
        self._load = Counter(row.worker for row in store.active())

    def attends(self, row: Active) -> bool:
        return True

    def take(self, row: Active, running: Sequence[Active]) -> Active | None:
        me = self._me
        if me is None or me.is_draining:
            return None
        if sum(other.worker == me.name for other in running) >= me.profile.slots:
            return None
        if row.worker != me.name:
            if row.worker in self._staying or not self._is_best_placed(me, row):
                return None
            self._registry.assign(row.id, me.name)
            self._load[me.name] += 1
        return row._replace(worker=me.name)

    def adopt_instant_jobs(self) -> None:
        """These take no slot, and began while their loop had no worker."""
        if (me := self._me) is None or me.is_draining:
            return
        for row in self._store.active():
            if row.state == "running" and row.worker is None:
                spec = self._store.loop(row.id).spec
                # If nobody can, it is better to fail with the reason than to run for ever.
                if me in self._able(spec) or self._none_can_reach(spec.repo):
                    self._registry.assign(row.id, me.name)
                    dispatch(self._store, self._store.loop(row.id))

    def _none_can_reach(self, repo: str | None) -> bool:
        reasons = [worker.profile.reach.get(repo or "") for worker in self._available]
        return bool(reasons) and all(reasons)

    def _able(self, spec: Spec) -> list[WorkerInfo]:
        """If none has the loop's agents, any may take it, and fail it with the reason."""
        near = [one for one in self._available if one.profile.can_reach(spec.repo)]
        return [one for one in near if one.profile.can_run(spec.agent, spec.reviewer)] or near

    def _is_best_placed(self, me: WorkerInfo, row: Active) -> bool:
        spec = self._store.loop(row.id).spec
        repo, able = spec.repo, self._able(spec)
        if repo and self._none_can_reach(repo):
            why = one_line(me.profile.reach.get(repo) or "", 500)
            detail = f"No worker can reach the repository. {me.name} says: {why}"
            hold = RemoteHold(until=self._store.now + _TRY_AGAIN_AFTER, detail=detail)
            self._store.apply(row.id, Held(hold=hold))
        return me in able and self._load_per_slot(me) <= min(map(self._load_per_slot, able))

    def _load_per_slot(self, worker: WorkerInfo) -> float:
        return self._load[worker.name] / worker.profile.slots
