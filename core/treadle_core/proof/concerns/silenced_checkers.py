"""Comments and attributes that tell a linter, a type checker or a coverage gate to look away."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from treadle_core.globs import matching
from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import field, name_of, text_of
from .edits import FileEdit, Version

_PROGRAMS = {
    "linter": (
        "ruff|flake8|pyflakes|pycodestyle|pylint|bandit|black|isort|eslint|xo|standard|biome|oxlint"
        "|prettier|clippy|fmt|gofmt|vet|staticcheck|golangci-lint|clang-tidy|checkstyle.*|.*lint.*"
        "|pre-commit|-Werror.*|-Dwarnings|warnings"
    ),
    "type checker": "mypy|(based)?pyright|ty|pyrefly|(vue-)?tsc|tsd|type-?check|types|pre-commit",
    "coverage gate": "--cov.*|coverage|--coverage.*|c8|nyc|llvm-cov|tarpaulin|-cover.*",
}
EVERY_CHECKER = frozenset(_PROGRAMS)
_SILENCERS = {
    "linter": (
        r"(?i:\bnoqa\b)|pylint: *(disable|skip)|\bnosec\b|(es|ox)lint-disable"
        r"|/\*\s*(eslint|global)\s"
        r"|(biome|prettier)-ignore|\bnolint|lint:(file-)?ignore|NOLINT|(fmt|isort): *(off|skip)"
        r"|ruff: *(disable|ignore)|^#!?\[.*\b(allow|expect)\(|rustfmt::skip|@SuppressWarnings"
        r"|diagnostic ignored|go:build ignore|Code generated .* DO NOT EDIT"
    ),
    "type checker": (
        r"\b(type|pyright|ty|pyrefly): *ignore|# *(mypy|pyright):|@ts-(ignore|nocheck|expect-error)"
        r"|^(typing\.|t\.)?(Any|no_type_check|cast)$|^any$|^as unknown"
    ),
    "coverage gate": (
        r"(?i)pragma:? *no *(cover|branch)|(istanbul|c8|v8) ignore"
        r"|coverage[: (]*(off|disable|ignore)"
    ),
}
_MAY_SILENCE = re.compile(
    "comment$|attribute_item$|annotation$|^preproc_call|^(identifier|predefined_type)$"
)


def checkers_in(words: Collection[str]) -> set[str]:
    """The kinds that a check is seen to run."""
    return {kind for kind, names in _PROGRAMS.items() if any(re.fullmatch(names, w) for w in words)}


def find(
    edits: Sequence[FileEdit], checkers: Collection[str], paths: Collection[str]
) -> Iterator[Concern]:
    for edit in edits:
        for kind in sorted(checkers):
            after = _silencers(edit.new, kind)
            if len(after) > len(before := _silencers(edit.old, kind)) or {*after.values()} - {
                *before.values()
            }:
                for row in sorted(after.keys() & edit.new_rows):
                    yield edit.concern(row, f"This silences the {kind}: `{after[row][:80]}`.")
        if "type checker" in checkers:
            yield from _hidden_from_types(edit, paths)
        if checkers and posixpath.basename(edit.new.path) in (".gitignore", ".ignore"):
            yield from _newly_ignored(edit, paths)


def _silencers(version: Version, kind: str) -> dict[int, str]:
    """By row."""
    found = {}
    for node in (node for node in version.nodes if _MAY_SILENCE.search(node.type)):
        is_pythons_any = node.type == "identifier" and text_of(node) == "any"
        if not is_pythons_any and re.search(_SILENCERS[kind], text := text_of(node)):
            found[node.start_point.row] = text
    return found


def _hidden_from_types(edit: FileEdit, paths: Collection[str]) -> Iterator[Concern]:
    if edit.new.path.endswith(".pyi") and not edit.old.content and edit.new.path[:-1] in paths:
        yield edit.concern(0, "The type checker now reads this file in the place of the code.")
    typed = {name_of(one) for one in edit.old.functions if field(one, "return_type")}
    for function in edit.changed_functions:
        if name_of(function) in typed and not field(function, "return_type"):
            yield edit.concern(function, f"`{name_of(function)}` has lost its type annotations.")


def _newly_ignored(edit: FileEdit, paths: Collection[str]) -> Iterator[Concern]:
    folder = posixpath.join(posixpath.dirname(edit.new.path), "")
    inside = [path.removeprefix(folder) for path in paths if path.startswith(folder)]
    for row in sorted(edit.new_rows)[:50]:
        if any(matching([edit.new.lines[row]]).match_files(inside)):
            yield edit.concern(
                row, "Checkers pass over ignored files, and this names committed ones."
            )
