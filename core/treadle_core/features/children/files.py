"""The files that pass between a parent's job and its driver."""

from itertools import count, takewhile
from pathlib import Path

from treadle_core.jobs.folder import JobFolder
from treadle_core.workspace.layout import Workspace
from .state import ChildRequest


def child_requests(folder: JobFolder) -> list[ChildRequest]:
    files = takewhile(Path.exists, (folder.path / f"child-{place}.json" for place in count()))
    return [ChildRequest.model_validate_json(file.read_bytes()) for file in files]


def child_patch(workspace: Workspace, child_id: str) -> Path:
    return workspace.attachments / f"child-{child_id}.patch"
