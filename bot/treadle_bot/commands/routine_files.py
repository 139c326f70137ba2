"""Finds the loop files that have a schedule, and reads each as a routine."""

import re
from functools import lru_cache
from pathlib import Path

from treadle_core.config.schema import Config
from treadle_core.config.settings import Settings, file_stamp
from treadle_core.engine.engine import Engine
from treadle_core.engine.plan import check_request
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.features.routines.routine import BadFile, Routine, RoutineFiles
from treadle_core.features.routines.schedule import Schedule
from . import loop_files
from .loop_files import ROUTINE_KEYS

EXAMPLES = loop_files.EXAMPLES / "routines"

# A file that cannot be read was meant as a routine if it has anything like one of these keys.
_MEANT_AS_ONE = re.compile(r"(?im)^\W*(s[ch]+edul\w*|cron|time.?zone|task)\W*[:=]")
_CHANNEL = re.compile(r"(?im)^channel\W+([CGD](?=[A-Z_]*\d)[A-Z0-9_]+)")
_NEEDS_NO_GOAL = ("audit", "scout", "digest", "issues", "reviews")


def routine_files_of(engine: Engine) -> RoutineFiles:
    return lambda: read_routine_files(engine.settings.last_good())


def read_routine_files(settings: Settings) -> list[Routine | BadFile]:
    found = {}
    for path in loop_files.files_in(settings.home.loop_files):
        # The file may have been deleted since it was listed.
        if (stamp := file_stamp(path)) and (entry := _entry(path, stamp)):
            found[entry.name] = _checked(entry, path, settings.config)
    return [found[name] for name in sorted(found)]


def _checked(entry: Routine | BadFile, path: Path, config: Config) -> Routine | BadFile:
    """Finds a bad request when the file is read, and not when its runs fail."""
    try:
        if isinstance(entry, Routine):
            check_request(
                entry.request, config, entry.channel, needs_a_project=entry.task != "digest"
            )
    except Refused as refusal:
        return BadFile(name=entry.name, problem=f"{path}: {refusal}", channel=entry.channel)
    return entry


@lru_cache(maxsize=512)
def _entry(path: Path, _stamp: tuple[int, ...]) -> Routine | BadFile | None:
    name = re.sub(r"\s+", "-", path.stem.strip().lower())
    try:
        file = loop_files.read(path)
        is_meant = any(option.name in file.header for option in ROUTINE_KEYS)
        if is_meant or _MEANT_AS_ONE.search(_header_of(path)):
            return _routine(name, file)
    except Refused as refusal:
        if _MEANT_AS_ONE.search(text := _header_of(path)):
            channel = _CHANNEL.search(text)
            return BadFile(name=name, problem=str(refusal), channel=channel and channel[1].upper())
    return None


def _header_of(path: Path) -> str:
    """Its start, whatever its encoding, up to the first blank line after any front matter."""
    try:
        with path.open("rb") as file:
            text = file.read(4_000).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        return "schedule:"
    return re.split(r"\n---|\n\s*\n(?!\w[\w-]*:)", text.lstrip(), maxsplit=1)[0]


def _routine(name: str, file: loop_files.LoopFile) -> Routine:
    asked, own = file.filled({}), file.values_of(ROUTINE_KEYS, {})
    for key, given in (("schedule", own), ("channel", asked)):
        if key not in given:
            where = "" if file.header else " The first line must be `---`."
            raise Refused(f"{file.path}: a routine needs `{key}:` in its front matter.{where}")
    if not asked["goal"] and own.get("task") not in _NEEDS_NO_GOAL:
        raise Refused(f"{file.path}: it has no goal. Write one below the front matter.")
    if "thread" in asked:
        raise Refused(f"{file.path}: a routine posts to its channel, and takes no `thread:`.")
    schedule = Schedule(cron=own.pop("schedule"), timezone=own.pop("timezone", "UTC"))
    request = Request.model_validate(asked)
    return Routine.model_validate(
        {"name": name, "schedule": schedule, "channel": request.channel, "request": request, **own}
    )
