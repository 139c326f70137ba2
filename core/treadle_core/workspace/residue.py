"""Files in a checkout that are not the agent's work, and so stay out of checkpoints."""

import json
import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from treadle_core.workspace.places import Site


def stamp(path: Path) -> list[int]:
    """Changes whenever the file does. Empty if there is no file."""
    if not os.path.lexists(path):
        return []
    found = path.lstat()
    return [found.st_mtime_ns, found.st_size, found.st_ino]


class Residue:
    def __init__(self, site: Site) -> None:
        self._work = site.work
        self._record = site.records / "residue.json"
        saved = json.loads(self._record.read_text()) if self._record.exists() else {}
        self.for_good: set[str] = set(saved.get("for_good", ()))
        self._until_edited: dict[str, list[int]] = saved.get("until_edited", {})

    def __contains__(self, path: str) -> bool:
        place = PurePosixPath(path)
        if not self.for_good.isdisjoint(map(str, (place, *place.parents))):
            return True
        return path in self._until_edited and self._until_edited[path] == stamp(self._work / path)

    def add(self, *, for_good: Iterable[str] = (), until_edited: Iterable[str] = ()) -> None:
        self.for_good |= {path.rstrip("/") for path in for_good}
        self._until_edited |= {path: stamp(self._work / path) for path in until_edited}
        draft = self._record.with_suffix(".draft")
        draft.write_text(
            json.dumps({"for_good": sorted(self.for_good), "until_edited": self._until_edited})
        )
        draft.replace(self._record)
