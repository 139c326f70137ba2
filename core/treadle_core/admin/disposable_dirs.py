"""Which folders of a workspace can be made again, and how they are deleted."""

from collections.abc import Iterable
from pathlib import Path

from treadle_core.engine.engine import Engine
from treadle_core.files import remove
from treadle_core.loop.model import Loop
from treadle_core.workspace.layout import TRASH_PREFIX, Workspace, trash_name


def disposable_dirs(workspace: Workspace) -> tuple[Path, ...]:
    """The folders that a loop can go on without, once its work is committed."""
    return tuple(path for path in (*_places(workspace), *workspace.trash) if path.exists())


def is_disposable(workspace: Workspace, path: Path) -> bool:
    return path in _places(workspace) or path.name.startswith(TRASH_PREFIX)


def delete_unless_moved(engine: Engine, loop: Loop | None, paths: Iterable[Path]) -> bool:
    """No loop can be resumed during a write. Renaming is quick, so others hardly wait."""
    if loop:
        with engine.store.write() as store:
            if store.loop(loop.id) != loop:
                return False
            paths = [path.rename(path.with_name(trash_name())) for path in paths if path.exists()]
    for path in paths:
        remove(path)
    return True


def _places(workspace: Workspace) -> tuple[Path, ...]:
    """Records come first: when they are gone, a tick knows to lay the checkout out again."""
    dirs = (workspace.records, workspace.work, workspace.home, workspace.agent_home)
    return (
        *dirs,
        workspace.tmp,
        workspace.tools,
        workspace.guidance,
        workspace.proof.path,
        workspace.proved.path,
        workspace.agent_files,
        workspace.job(1).parent,
    )
