"""What a repository tells agents: instructions, rules, skills and subagents.

All of it is read at the base, so that no tick can instruct the next or its reviewer.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import frontmatter
import yaml
from pydantic import JsonValue

from treadle_core.files import empty_out, write_whole
from treadle_core.frozen import Frozen
from .checkpoint_repo import SYMLINK, CheckpointRepo

# Claude Code finds these in folders of the same names among its settings.
EXTENSIONS = ("skills", "agents", "commands")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "GEMINI.md")
_GUIDED_FOLDER = re.compile(
    r"(?:^|\0)((?:[^\0]*?/)??)(?:\.claude[/\0]|(?:AGENTS|CLAUDE|CLAUDE\.local|GEMINI)\.md(?=\0))"
)
_NOT_THE_PROJECTS = re.compile(r"(^|/)(node_modules|fixtures|testdata)/")
_CODE = re.compile(r"(?ms)^ *(```|~~~).*?^ *\1|`[^`\n]+`")
_IMPORT = re.compile(r"(?:^|[\s(*_])@((?:\\ |[^\s#])+)")
# YAML takes a star for an alias.
_UNQUOTED_GLOB = re.compile(r"(?m)^(paths: +)([*{][^'\n]*)$")
_MOST_HOPS = 5
_MAX_FILE_BYTES = 10_000_000


class Instruction(Frozen):
    path: str
    text: str
    # The files that it is about, as seen from the agent's folder. With none, it always holds.
    about: tuple[str, ...] = ()


class Guidance(Frozen):
    instructions: tuple[Instruction, ...] = ()
    # It has a folder for each of the `EXTENSIONS` that the repository has.
    extensions: Path | None = None
    hooks: dict[str, JsonValue] = {}  # noqa: RUF012
    mcp_servers: dict[str, JsonValue] = {}  # noqa: RUF012


def guidance_of(checkpoints: CheckpointRepo, base: str, workdir: str, kept_in: Path) -> Guidance:
    record = kept_in / f"{base}.json"
    if not record.exists():
        empty_out(kept_in)
        found = _Reader(checkpoints, base, workdir).read(kept_in / "extensions")
        write_whole(record, found.model_dump_json())
    return Guidance.model_validate_json(record.read_bytes())


class _Reader:
    def __init__(self, checkpoints: CheckpointRepo, base: str, workdir: str) -> None:
        self._checkpoints = checkpoints
        self._base = base
        self._workdir = workdir
        self._seen: set[tuple[str, tuple[str, ...]]] = set()

    def read(self, extensions: Path) -> Guidance:
        names = self._checkpoints.git("ls-tree", "-rz", "--name-only", self._base)
        guided = {folder.rstrip("/") or "." for folder in _GUIDED_FOLDER.findall(names)}
        own = (f for f in guided if f.isprintable() and not _NOT_THE_PROJECTS.search(f"{f}/"))
        folders = sorted(own, key=lambda folder: (not self._is_above(folder), len(folder), folder))
        instructions = [one for folder in folders for one in self._instructions_in(folder)]
        for folder in folders:
            self._copy_extensions(folder, extensions)
        has_servers = ".mcp.json\0" in names
        return Guidance(
            instructions=tuple(instructions),
            extensions=extensions if extensions.exists() else None,
            hooks=self._setting(".claude/settings.json", "hooks") if folders else {},
            mcp_servers=self._setting(".mcp.json", "mcpServers") if has_servers else {},
        )

    def _instructions_in(self, folder: str) -> Iterator[Instruction]:
        is_above, relative = self._is_above(folder), posixpath.relpath(folder, self._workdir)
        whole = () if is_above else (f"{_escaped(relative)}/**",)
        paths = [_joined(folder, name) for name in _INSTRUCTIONS]
        for path, text in self._texts(paths).items():
            yield from self._with_imports(Instruction(path=path, text=text, about=whole))
        rules = self._files_under(_joined(folder, ".claude/rules"))
        for path, text in self._texts([path for path in rules if path.endswith(".md")]).items():
            about, body = _rule(text)
            if is_above:
                inner = PurePosixPath(self._workdir).relative_to(folder)
                about = tuple(_seen_from(inner, glob) for glob in about)
            else:
                about = tuple(f"{_escaped(relative)}/**/{glob}" for glob in about)
            yield from self._with_imports(Instruction(path=path, text=body, about=about or whole))

    def _with_imports(self, one: Instruction, hops: int = 0) -> Iterator[Instruction]:
        """One file is often a link to another, or imports it."""
        if not one.text.strip() or self._seen & {(one.text, one.about), (one.text, ())}:
            return
        self._seen.add((one.text, one.about))
        yield one
        named = _IMPORT.findall(_CODE.sub(" ", one.text)) if hops < _MOST_HOPS else []
        names = (n.replace("\\ ", " ") for name in named for n in (name, name.rstrip(".,;:)*_")))
        paths = (_joined(posixpath.dirname(one.path), name) for name in names)
        inside = [path for path in paths if not path.startswith(("/", "../"))]
        for path, text in self._texts(inside).items():
            yield from self._with_imports(one.but(path=path, text=text), hops + 1)

    def _copy_extensions(self, folder: str, target: Path) -> None:
        """Where two have one name, the one that is nearer the top stands."""
        for kind in EXTENSIONS:
            top = _joined(folder, f".claude/{kind}")
            taken = {path.name for path in (target / kind).glob("*")}
            for path, content in self._contents([*self._files_under(top)]).items():
                inner = PurePosixPath(path).relative_to(top)
                if inner.parts[0] not in taken and ".." not in inner.parts:
                    write_whole(target / kind / inner, content)
                    (target / kind / inner).chmod(0o755)

    def _files_under(self, folder: str, hops: int = 0) -> Iterator[str]:
        """Through links too, as far as they stay inside the commit."""
        ask = ("cat-file", "--batch-check", "--follow-symlinks")
        tree, kind, *_ = self._checkpoints.git(*ask, stdin=f"{self._base}:{folder}\n").split()
        if kind != "tree" or hops > _MOST_HOPS:
            return
        for name, entry in self._checkpoints.entries(tree).items():
            if (path := f"{folder}/{name}").isprintable():
                yield path
                yield from self._files_under(path, hops + 1) if entry.mode == SYMLINK else ()

    def _setting(self, file: str, key: str) -> dict[str, JsonValue]:
        paths = [*dict.fromkeys([_joined(self._workdir, file), file])]
        for text in self._texts(paths).values():
            with suppress(ValueError, AttributeError, RecursionError):
                if isinstance(found := json.loads(text).get(key), dict):
                    return found
        return {}

    def _is_above(self, folder: str) -> bool:
        return PurePosixPath(self._workdir).is_relative_to(folder)

    def _texts(self, paths: list[str]) -> dict[str, str]:
        found = ((path, raw) for path, raw in self._contents(paths).items() if b"\0" not in raw)
        return {p: raw.decode("utf-8-sig", "replace").replace("\r\n", "\n") for p, raw in found}

    def _contents(self, paths: list[str]) -> dict[str, bytes]:
        found = self._checkpoints.read_all(self._base, [p for p in paths if p.isprintable()])
        return {path: raw for path, raw in found.items() if len(raw) <= _MAX_FILE_BYTES}


def _rule(text: str) -> tuple[tuple[str, ...], str]:
    """The patterns under `paths` in its header, and the rest. One that is unclear always holds."""
    try:
        header, body = frontmatter.parse(_UNQUOTED_GLOB.sub(r"\1'\2'", text, count=1))
    except (yaml.YAMLError, ValueError, RecursionError):
        return (), text
    given = header.get("paths") or []
    globs = re.split(r",(?![^{]*})", given) if isinstance(given, str) else given
    return tuple(str(glob).strip() for glob in globs) if isinstance(globs, list) else (), body


def _seen_from(folder: PurePosixPath, glob: str) -> str:
    """A pattern with no slash holds at any depth."""
    rest = glob.removeprefix("./").removeprefix("/").split("/")
    for depth, name in enumerate(folder.parts):
        if "/" not in glob or rest[:1] in ([], ["**"]):
            break
        if not any(fnmatchcase(name, one) for one in rest[0].strip("{}").split(",")):
            return "../" * (len(folder.parts) - depth) + "/".join(rest)
        rest = rest[1:]
    return "/".join(rest) or "**"


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _escaped(path: str) -> str:
    return re.sub(r"[*?[\]{},!\\]", "?", path)
