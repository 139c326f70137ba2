"""Loop files: options as front matter, the goal as the body, with {{placeholders}}."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import yaml
from frontmatter.default_handlers import YAMLHandler

from treadle_core.config.home import Home
from treadle_core.errors import Refused
from treadle_core.features.plan.markdown_lines import lines_of
from treadle_core.features.plan.prd import read_prd
from treadle_core.features.plan.state import Step
from treadle_core.features.plan.task_lists import steps_in
from treadle_core.features.routines.routine import Task
from treadle_core.features.routines.schedule import parse_cron, parse_timezone
from treadle_core.options import Option, one_of
from treadle_core.text import named, nearest, one_line, straighten
from treadle_core.units import parse_usd
from .options import LOOP_OPTIONS, count_up_to

MAX_BYTES = 64_000
EXAMPLES = Path(__file__).parent / "examples"
MAX_SAMPLE = 10
# The keys that make a loop file a routine.
ROUTINE_KEYS = (
    Option("schedule", "CRON", "When it runs", parse_cron),
    Option("timezone", "ZONE", "Whose clock that is", parse_timezone),
    Option("task", "NAME", "What it does", one_of(*get_args(Task))),
    Option("daily-cost", "USD", "How much its loops may spend in a day", parse_usd),
    Option("when", "red|always", "Whether a passing check means no work", one_of("red", "always")),
    Option("sample", "N", "How much one run takes on", count_up_to(MAX_SAMPLE)),
)
_OPTIONS = {option.name: option for option in LOOP_OPTIONS if option.name not in ("file", "set")}
# Not ${{ … }}, which belongs to CI files that a goal may quote.
_PLACEHOLDER = re.compile(r"(?<!\$)\{\{ *([\w-]+) *\}\}")
# YAML would read a leading placeholder as a mapping, and refuse a cron line's leading * or @.
_NEEDS_QUOTES = re.compile(r"(?m)^([\w -]+: +)(\{\{.*\S|[*@][^#\n]*[^#\s])")
_MISPLACED_OPTION = re.compile(
    r"(?im)^max[ _-](cost|ticks): *\$?[\d.]+$|^---\n([\w -]+:.*\n)*check:.*\n([\w -]+:.*\n)*---$"
)


@dataclass(frozen=True)
class LoopFile:
    path: Path
    header: dict[str, str]
    body: str
    # Those of a prd.json, which has no placeholders.
    steps: tuple[Step, ...] = ()

    @property
    def placeholders(self) -> set[str]:
        texts = () if self.steps else (self.body, *self.header.values())
        return {_key(name) for text in texts for name in _PLACEHOLDER.findall(text)}

    def filled(
        self, values: Mapping[str, str], typed_steps: Iterable[Step] = ()
    ) -> dict[str, object]:
        """The goal and options. `goal` is the typed text, which is added if it has no place."""
        if missing := sorted(self.placeholders - values.keys()):
            fix = "Type it as the goal" if missing[0] == "goal" else f"Add --set {missing[0]}=…"
            about = "goal" if missing[0] == "goal" else "set"
            raise Refused(f"{self.path.name} needs {{{{{missing[0]}}}}}. {fix}.", about=about)
        if spare := sorted(values.keys() - self.placeholders - {"goal"}):
            raise Refused(f"{self.path.name} has no {{{{{spare[0]}}}}} to fill.", about="set")
        goal = _PLACEHOLDER.sub(lambda found: values.get(_key(found[1]), found[0]), self.body)
        extra = "" if "goal" in self.placeholders else values.get("goal", "")
        steps = [*(self.steps or self._tasks(values)), *typed_steps]
        plan = {"goal": f"{goal}\n\n{extra}".strip(), "steps": steps}
        return {**self.values_of(_OPTIONS.values(), values), **plan}

    def _tasks(self, values: Mapping[str, str]) -> list[Step]:
        """They are read first, so that no value can add a step or a word to a command."""
        return [
            Step(
                title=_fill(one.title, values), check=one.check and _fill_command(one.check, values)
            )
            for one in steps_in(self.body)
        ]

    def values_of(self, options: Iterable[Option], values: Mapping[str, str]) -> dict[str, object]:
        given = (option for option in options if option.name in self.header)
        return {
            option.key: self._read(option, self.header[option.name], values) for option in given
        }

    def _read(self, option: Option, text: str, values: Mapping[str, str]) -> object:
        has_words = option.takes_a_command and not _PLACEHOLDER.fullmatch(text.strip())
        try:
            return option.read((_fill_command if has_words else _fill)(text, values))
        except Refused as refusal:
            complaint = str(refusal).removeprefix("--")
            raise Refused(f"{self.path}: {complaint}", about="file") from None


def available(home: Home) -> dict[str, Path]:
    """The operator's own take the place of examples of the same name."""
    files = [*files_in(EXAMPLES), *home.loop_files.glob("[!.]*.json"), *files_in(home.loop_files)]
    return dict(sorted({file.stem.lower(): file for file in files}.items()))


def files_in(folder: Path) -> list[Path]:
    """Without the lock files and shadows that editors and macOS leave beside them."""
    return sorted(file for file in folder.glob("*.[mM][dD]") if not file.name.startswith("."))


def find(typed: str, home: Home, folder: Path | None) -> LoopFile:
    """A path is taken only from a front end on this machine."""
    path = folder / Path(typed).expanduser() if folder else None
    if path and path.is_file() and re.search("[./]", typed):
        return read(path)
    known = available(home)
    try:
        return read(known[named(re.sub(r"(?i)\.(md|json)$", "", typed), known, "loop file")])
    except Refused as refusal:
        raise Refused(str(refusal), about="file") from None


def read(path: Path) -> LoopFile:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
        text, handler = path.read_text("utf-8-sig").strip(), YAMLHandler()
        if path.suffix.lower() == ".json":
            return LoopFile(path, {}, *read_prd(text))
        if not handler.detect(text):
            return LoopFile(path, {}, _body(text))
        if len(handler.FM_BOUNDARY.findall(text)) < 2:
            raise ValueError("its front matter has no closing `---` line")
        header, body = handler.split(text)
        return LoopFile(path, _header(header), _body(body))
    except UnicodeDecodeError:
        raise Refused(f"{path}: save it as UTF-8.") from None
    except (ValueError, OSError, yaml.YAMLError, RecursionError) as fault:
        said = one_line(str(fault), 300)
        raise Refused(f"{path}: {said}{'' if said.endswith(('.', '?')) else '.'}") from None


def _body(text: str) -> str:
    words = "\n".join(line.text for line in lines_of(text) if not line.is_code)
    if _MISPLACED_OPTION.search(words):
        raise ValueError("a limit or a loop's check counts only in front matter at the very top")
    return text.strip()


def _header(raw: str) -> dict[str, str]:
    raw = _NEEDS_QUOTES.sub(
        lambda m: f"{m[1]}'{m[2].replace(chr(39), chr(39) * 2)}'", straighten(raw)
    )
    # Nodes keep every value as it was typed, and show a key that is there twice.
    root = yaml.compose(raw, Loader=yaml.BaseLoader)
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise ValueError("its front matter is not made of `key: value` lines")
    header: dict[str, str] = {}
    for key, value in root.value if root else ():
        name = re.sub("[_ ]", "-", str(key.value).lower()).removeprefix("--")
        if name not in (known := [*_OPTIONS, *(key.name for key in ROUTINE_KEYS), "description"]):
            guess = "schedule" if name == "cron" else nearest(name, known)
            hint = f"did you mean “{guess}”?" if guess else "see `help start`"
            raise ValueError(f"there is no key “{one_line(str(key.value), 40)}”; {hint}")
        if name in header or not isinstance(value, yaml.ScalarNode):
            raise ValueError(f"“{name}” must be there once, with one plain value")
        if not value.value and name != "description":
            raise ValueError(
                f"“{name}” has no value; a # begins a comment, and a channel needs its id"
            )
        is_cut = value.style is None and re.match(r" +#", raw[value.end_mark.index :])
        if is_cut and (value.value.count('"') % 2 or value.value.count("'") % 2):
            raise ValueError(f"YAML ends “{name}” at its ` #`; put the whole value in quotes")
        header[name] = value.value
    return header


def _fill(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values[_key(found[1])], text)


def _fill_command(command: str, values: Mapping[str, str]) -> str:
    """Each value is one word, whether or not its placeholder has quotes of its own."""

    def fill(found: re.Match[str]) -> str:
        quote, value = found[1], values[_key(found[2])]
        if shlex.quote(value) == value:
            return f"{quote}{value}{quote}"
        try:
            shlex.split(command[: found.start()], comments=True)
        except ValueError:
            why = "its value needs quotes of its own"
            raise Refused(f"Move {{{{{found[2]}}}}} out of the quoted text: {why}.") from None
        return shlex.quote(value)

    return re.sub(rf"""(["']?){_PLACEHOLDER.pattern}\1""", fill, command)


def _key(name: str) -> str:
    return name.lower().replace("-", "_")
