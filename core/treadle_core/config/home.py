"""Where Treadle's home folder is, and what lies in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Home:
    """The folder that holds everything an installation stores."""

    path: Path

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "Home":
        chosen = environ.get("TREADLE_HOME") or platformdirs.user_data_dir("treadle")
        return cls(Path(chosen).expanduser().resolve())

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.workspaces, self.locks, self.spend):
            folder.mkdir(mode=0o700, exist_ok=True)

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def dotenv(self) -> Path:
        return self.path / ".env"

    @property
    def database(self) -> Path:
        return self.path / "treadle.db"

    @property
    def loop_files(self) -> Path:
        return self.path / "loops"

    @property
    def workspaces(self) -> Path:
        return self.path / "workspaces"

    @property
    def tick_errors(self) -> Path:
        return self.path / "tick-errors.log"

    @property
    def worker_name(self) -> Path:
        return self.path / "worker-name"

    @property
    def locks(self) -> Path:
        return self.path / "locks"

    @property
    def spend(self) -> Path:
        return self.path / "spend"

    @property
    def cache(self) -> Path:
        """What can be found out again."""
        return self.path / "cache"
