"""Deletes what a survey found to be spare."""

import secrets
from pathlib import Path

from treadle_core.admin.disposable_dirs import DOOMED
from treadle_core.admin.prune.classify import PrunableWorkspace
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.files import remove


def delete_spare(engine: Engine, candidate: PrunableWorkspace) -> bool:
    """False, with nothing touched, if the loop has moved since it was judged."""
    try:
        doomed = _set_aside(engine, candidate)
        for path in doomed or ():
            remove(path)
    except OSError as error:
        raise Refused(f"it could not be deleted: {error}") from None
    return doomed is not None


def _set_aside(engine: Engine, candidate: PrunableWorkspace) -> list[Path] | None:
    """No loop can be resumed during a write. Renaming is quick, so others hardly wait."""
    if candidate.loop is None:
        return list(candidate.spare)
    with engine.store.write() as store:
        if store.loop(candidate.loop.id) != candidate.loop:
            return None
        engine.files.drop_logs(candidate.loop)
        return [
            path.rename(path.with_name(f"{DOOMED}{secrets.token_hex(4)}"))
            for path in candidate.spare
            if path.exists()
        ]
