"""Writes a tar file of parts of a home folder."""

import errno
import io
import os
import stat
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from treadle_core.files import private_file
from treadle_core.frozen import Frozen


class Archive:
    """Holds private files and folders, by their paths below `root`, and no symbolic links."""

    def __init__(self, tar: tarfile.TarFile, root: Path) -> None:
        self._tar = tar
        self._root = root
        self._folders = {root}
        # The first name of each file that has several, as the packs that loops share do.
        self._names: dict[int, str] = {}

    def add_file(self, path: Path, content_from: Path | None = None) -> None:
        """A file that is not there, or no longer, is left out."""
        with suppress(FileNotFoundError), (content_from or path).open("rb") as file:
            found = os.fstat(file.fileno())
            entry = self._entry(path, 0o600 | found.st_mode & stat.S_IXUSR)
            self._add_folder(path.parent)
            if found.st_nlink > 1 and found.st_ino in self._names:
                entry.type, entry.linkname = tarfile.LNKTYPE, self._names[found.st_ino]
            else:
                entry.size = found.st_size
                self._names |= {found.st_ino: entry.name} if found.st_nlink > 1 else {}
            self._tar.addfile(entry, file)

    def add_content(self, path: Path, content: bytes) -> None:
        self._add_folder(path.parent)
        entry = self._entry(path, 0o600)
        entry.size = len(content)
        self._tar.addfile(entry, io.BytesIO(content))

    def add_model(self, path: Path, value: Frozen) -> None:
        self.add_content(path, value.model_dump_json().encode())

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


@contextmanager
def new_archive(target: Path, root: Path) -> Iterator[Archive]:
    # Most of it is git's packs, which no more effort would make smaller.
    with _unnamed(target) as file, tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar:
        yield Archive(tar, root)


@contextmanager
def _unnamed(target: Path) -> Iterator[BinaryIO]:
    """It gets its name once it is whole, so that not even a kill leaves anything behind."""
    try:
        fd = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        with private_file(target) as file:
            yield file
        return
    with os.fdopen(fd, "wb") as file:
        yield file
        file.flush()
        os.fsync(fd)
        os.link(f"/proc/self/fd/{fd}", target, src_dir_fd=fd)
