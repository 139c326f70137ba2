"""Writes a backup's tar file."""

import io
import os
import stat
import tarfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from treadle_core.frozen import Frozen


class Archive:
    """Holds private files and folders, by their paths below `root`, and no links."""

    def __init__(self, tar: tarfile.TarFile, root: Path) -> None:
        self._tar = tar
        self._root = root
        self._folders = {root}

    def add_file(self, path: Path, content_from: Path | None = None) -> None:
        """A file that is not there, or no longer, is left out."""
        with suppress(FileNotFoundError), (content_from or path).open("rb") as file:
            found = os.fstat(file.fileno())
            self._add(path, file, found.st_size, 0o600 | found.st_mode & stat.S_IXUSR)

    def add_model(self, path: Path, value: Frozen) -> None:
        content = value.model_dump_json().encode()
        self._add(path, io.BytesIO(content), len(content), 0o600)

    def add_tree(self, path: Path) -> None:
        """A file, or a folder with its files. Links are passed over."""
        if path.is_symlink():
            return
        if path.is_file():
            self.add_file(path)
        for inner in sorted(path.glob("*")):
            self.add_tree(inner)

    def add_repository(self, git_dir: Path) -> None:
        """Objects go last, so that whatever a copied ref names is there to be copied too."""
        with suppress(FileNotFoundError):
            entries = sorted(git_dir.iterdir(), key=lambda path: (path.name == "objects", path))
            self._add_folder(git_dir)
            for path in entries:
                if path.name.startswith("tmp") or path.suffix == ".lock":
                    continue
                if path.is_dir():
                    self.add_repository(path)
                else:
                    self.add_file(path)

    def _add(self, path: Path, content: BinaryIO, size: int, mode: int) -> None:
        self._add_folder(path.parent)
        entry = self._entry(path, mode)
        entry.size = size
        self._tar.addfile(entry, content)

    def _add_folder(self, folder: Path) -> None:
        if folder not in self._folders:
            self._add_folder(folder.parent)
            self._folders.add(folder)
            entry = self._entry(folder, 0o700)
            entry.type = tarfile.DIRTYPE
            self._tar.addfile(entry)

    def _entry(self, path: Path, mode: int) -> tarfile.TarInfo:
        entry = tarfile.TarInfo(str(path.relative_to(self._root)))
        entry.mode, entry.mtime = mode, int(time.time())
        entry.uid, entry.gid = os.getuid(), os.getgid()
        return entry
