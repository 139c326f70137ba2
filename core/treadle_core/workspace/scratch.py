"""The home and temporary folders of a checkout's programs."""

import json
import os
import posixpath
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle_core.files import is_inside, remove, write_whole
from .layout import CheckoutDirs

# Many programs keep something in each of these, so they are shared entry by entry.
_COMMON_FOLDERS = (".cache", ".config", ".local", ".local/share", ".local/state")


def write_settings(dirs: CheckoutDirs, files: Mapping[str, str]) -> None:
    """Only those that the operator has changed, so that what set-up added to them stays."""
    record = dirs.records / "settings.json"
    written = json.loads(record.read_text()) if record.exists() else {}
    for name in {*files, *written}:
        if files.get(name) != written.get(name):
            _make_folders(dirs.home, posixpath.dirname(name))
            remove(dirs.home / name)
            if name in files:
                write_whole(dirs.home / name, files[name])
    if files != written:
        write_whole(record, json.dumps(files))


def share_with_agent(dirs: CheckoutDirs, folder: str = "") -> None:
    """Give the agent's home what set-up put into the check's. What it adds there stays its own."""
    _make_folders(dirs.agent_home, folder)
    for entry in os.scandir(dirs.home / folder):
        name = posixpath.join(folder, entry.name)
        own = dirs.agent_home / name
        with suppress(OSError):
            if name in _COMMON_FOLDERS and entry.is_dir(follow_symlinks=False):
                share_with_agent(dirs, name)
            elif not entry.is_file(follow_symlinks=False):
                own.symlink_to(entry.path)
            elif not os.path.lexists(own) or own.lstat().st_mtime < entry.stat().st_mtime:
                remove(own)
                shutil.copy2(entry.path, own)


def keep_temporary_files(dirs: CheckoutDirs) -> None:
    """Call it after set-up, whose files later runs may need."""
    write_whole(dirs.records / "tmp.json", json.dumps([path.name for path in dirs.tmp.iterdir()]))


def clear_temporary_files(dirs: CheckoutDirs) -> None:
    record = dirs.records / "tmp.json"
    kept = json.loads(record.read_text()) if record.exists() else []
    for path in dirs.tmp.iterdir():
        if path.name not in kept:
            remove(path)


def _make_folders(root: Path, relative: str) -> None:
    """Whatever a program left in their place goes, since a link could lead anywhere."""
    for step in (*reversed(Path(relative).parents), Path(relative)):
        if not (is_inside(root, str(step)) and (root / step).is_dir()):
            remove(root / step)
            (root / step).mkdir()
        (root / step).chmod(0o700)
