from pathlib import Path

from treadle_core.workspace.places import Workspace

# What is on its way out has a name that starts with this.
DOOMED = "pruned-"


def bulk_of(workspace: Workspace) -> tuple[Path, ...]:
    """The folders that a loop can go on without, once its work is committed."""
    left_over = workspace.path.glob(f"{DOOMED}*")
    return tuple(path for path in (*_places(workspace), *left_over) if path.exists())


def is_bulk(workspace: Workspace, path: Path) -> bool:
    return path in _places(workspace) or path.name.startswith(DOOMED)


def _places(workspace: Workspace) -> tuple[Path, ...]:
    """Records come first: when they are gone, a tick knows to lay the checkout out again."""
    site = (workspace.records, workspace.work, workspace.home, workspace.agent_home)
    return (
        *site,
        workspace.tmp,
        workspace.tools,
        workspace.proof.path,
        workspace.desk,
        workspace.job(1).parent,
    )
