"""A running job, as a restored installation must find it: begun, and nobody's process."""

from treadle_core.loop.events import Finished
from treadle_core.loop.model import Loop
from treadle_core.loop.states import HandOver, Running
from treadle_core.tick.folder import JobFolder, Started
from treadle_core.upkeep.backup.archive import Archive

# With the real id and mark, a restore on the same machine would kill the original's processes.
_NOBODY = Started(pid=0, born=-1, mark="restored")


def add_running_job(archive: Archive, loop: Loop, folder: JobFolder) -> Finished | None:
    """Returns its result, if it has one yet. A hand-over is left out, and so is done again."""
    state = loop.state
    if not isinstance(state, Running) or isinstance(state.job, HandOver) or not folder.started():
        return None
    archive.add_model(folder.path / "started", _NOBODY)
    archive.add_file(folder.path / "journal")
    if result := folder.result():
        archive.add_model(folder.path / "result.json", result)
    return result
