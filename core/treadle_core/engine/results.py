"""Takes a job's result into the store."""

from treadle_core.engine.admission import account_of
from treadle_core.engine.engine import Engine
from treadle_core.engine.offspring import start_children
from treadle_core.loop.events import Finished
from treadle_core.loop.outcomes import RateLimited
from treadle_core.loop.states import Hold
from treadle_core.store.writer import Writer


def record(engine: Engine, store: Writer, loop_id: str, finished: Finished) -> None:
    start_children(engine, store, loop_id)
    if isinstance(end := getattr(finished.outcome, "end", None), RateLimited):
        account = account_of(store.loop(loop_id))
        store.set_hold(account, Hold(kind="rate_limit", until=end.until))
    store.apply(loop_id, finished)
