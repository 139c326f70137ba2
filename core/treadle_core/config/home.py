"""Where Treadle's home folder is, and what lies in it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from treadle_core.files import Inside


@dataclass(frozen=True)
class Home:
    """The folder that holds everything an installation stores."""

    path: Path

    config = Inside("config.toml")
    dotenv = Inside(".env")
    database = Inside("treadle.db")
    loop_files = Inside("loops")
    workspaces = Inside("workspaces")
    tick_errors = Inside("tick-errors.log")
    worker_name = Inside("worker-name")
    locks = Inside("locks")
    unrecorded = Inside("unrecorded")
    spend = Inside("spend")
    # What can be found out again.
    cache = Inside("cache")
    histories = Inside("cache/histories")
    project_caches = Inside("cache/projects")

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "Home":
        chosen = environ.get("TREADLE_HOME") or platformdirs.user_data_dir("treadle")
        return cls(Path(chosen).expanduser().resolve())

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.workspaces, self.locks, self.spend):
            folder.mkdir(mode=0o700, exist_ok=True)
        with suppress(OSError):
            self.unrecorded.mkdir(mode=0o700)
