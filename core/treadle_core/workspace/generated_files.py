"""Files in a checkout that are not the agent's work, and so stay out of checkpoints."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from itertools import accumulate, islice
from pathlib import Path

from treadle_core.files import is_inside, read_untrusted, stamp, write_whole
from .layout import CheckoutDirs
from .path_patterns import pattern_for

Stamps = dict[str, list[int]]

_MOST_REMEMBERED = 1_000
_DIGESTED_BYTES = 256_000


class GeneratedFiles:
    def __init__(self, dirs: CheckoutDirs) -> None:
        self._work = dirs.work
        self._record = dirs.records / "residue.json"
        saved = json.loads(self._record.read_text()) if self._record.exists() else {}
        # A folder's name ends with a slash.
        self.for_good: set[str] = set(saved.get("for_good", ()))
        self._until_edited: Stamps = saved.get("until_edited", {})
        # The first files that checks have made, with digests. The agent makes them too, when it
        # runs the tests.
        self.made: dict[str, str] = saved.get("made_by_checks", {})
        # The agent's own files that no checkpoint holds: ignored ones, and those left out.
        self.uncommitted: Stamps = saved.get("uncommitted", {})

    def __contains__(self, path: object) -> bool:
        path = str(path)
        if not self.for_good.isdisjoint(_with_folders(path)):
            return True
        return path in self._until_edited and self._until_edited[path] == stamp(self._work / path)

    def note_uncommitted(self, differing: Iterable[str]) -> None:
        self.uncommitted = self._stamps(path for path in differing if path not in self)
        self._save()

    def was_made_by_a_check(self, path: str) -> bool:
        return path in self.made

    def is_as_a_check_made_it(self, path: str) -> bool:
        """A large file is taken to be, if the check's was large too."""
        return path in self.made and self.made[path] == self._digest(path)

    @property
    def folders_of_checks(self) -> set[str]:
        """Those in which a check has made files."""
        return {path.rpartition("/")[0] + "/" for path in self.made if "/" in path}

    @property
    def git_excludes(self) -> list[str]:
        """Options that keep git out of the folders that are never work."""
        return [f"--exclude={pattern_for(path)}" for path in self.for_good if path.endswith("/")]

    def note_made(self, paths: Mapping[str, str]) -> None:
        self.made.update(paths)
        self._save()

    def is_as_the_agent_left_it(self, path: str) -> bool:
        return self.uncommitted.get(path) == stamp(self._work / path)

    def keep_out(self, paths: Iterable[str]) -> None:
        self.for_good.update(paths)
        self._save()

    def keep_out_until_edited(self, paths: Iterable[str], *, by_a_check: bool) -> None:
        """These take the place of those named before."""
        before, self._until_edited = self._until_edited, self._stamps(paths)
        new = (path for path, now in self._until_edited.items() if now != before.get(path))
        room = max(0, _MOST_REMEMBERED - len(self.made)) * by_a_check
        self.made.update((path, self._digest(path)) for path in islice(new, room))
        self._save()

    def also_keep_out_until_edited(self, paths: Iterable[str]) -> None:
        self._until_edited |= self._stamps(paths)
        self._save()

    def write_down(self, file: Path) -> None:
        """What also holds for a later checkout of the same work."""
        text = json.dumps([sorted(self.for_good), self.made])
        if (self.for_good or self.made) and not (file.exists() and file.read_text() == text):
            write_whole(file, text)

    def take_over(self, file: Path, tracked: Iterable[str]) -> None:
        if file.exists():
            for_good, made = json.loads(file.read_text())
            self.for_good |= {*for_good} - {one for path in tracked for one in _with_folders(path)}
            self.note_made(made)

    def keep_out_if_as_a_check_made_them(self, paths: Iterable[str]) -> None:
        """Until they are edited."""
        known = (path for path in paths if self.made.get(path))
        if same := [path for path in known if self.is_as_a_check_made_it(path)]:
            self.also_keep_out_until_edited(same)

    def _digest(self, path: str) -> str:
        """Empty for a large file."""
        content = is_inside(self._work, path) and read_untrusted(self._work / path, _DIGESTED_BYTES)
        is_whole = isinstance(content, bytes) and len(content) < _DIGESTED_BYTES
        return hashlib.sha256(content or b"").hexdigest()[:16] if is_whole else ""

    def _stamps(self, paths: Iterable[str]) -> Stamps:
        return {path: stamp(self._work / path) for path in paths}

    def _save(self) -> None:
        record = {
            "for_good": sorted(self.for_good),
            "until_edited": self._until_edited,
            "made_by_checks": self.made,
            "uncommitted": self.uncommitted,
        }
        write_whole(self._record, json.dumps(record))


def _with_folders(path: str) -> list[str]:
    return [path, *accumulate(f"{part}/" for part in path.split("/"))]
