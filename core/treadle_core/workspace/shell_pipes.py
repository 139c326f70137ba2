"""Keeps a pipe or a `!` from hiding that a command has failed, or that its program is missing."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_JUDGE = re.compile(rb"(\w+=\S* +)*([ef]?grep(?! +-\w*v)|rg|diff|cmp|wc)\b")
# The grammar nests these otherwise than the shell does, so only the order of their parts is used.
_GROUPS = ("list", "pipeline", "redirected_statement", "negated_command", "heredoc_redirect")
_NO_COMMAND = re.compile(r"comment|ERROR|heredoc_\w+|\w+_redirect")
_CAN_HIDE_A_STATUS = re.compile(r"[!|;`\n]|[$<]\(")
# Bash calls this function in a subshell, so only a signal can tell the check's own shell.
_FAIL_IF_ONE_IS_MISSING = (
    'command_not_found_handle() { echo "bash: $1: command not found" >&2; '
    "case $1 in OPTIONAL) ;; *) kill -USR1 $$ ;; esac; return 127; }; "
    "trap 'lacks_a_program=1' USR1; "
    """trap '[ $? != 0 ] || [ -z "${lacks_a_program-}" ] || exit 127' EXIT; """
)


@dataclass
class _Pipeline:
    is_negated: bool
    commands: list[Node] = field(default_factory=list)
    pipes: list[Node] = field(default_factory=list)
    has_a_fallback: bool = False

    @property
    def is_judged_by_its_end(self) -> bool:
        return self.is_negated or any(_JUDGE.match(one.text or b"") for one in self.commands[1:])


def with_pipefail(command: str) -> str:
    """A pipeline fails when any of its commands does, unless its last one is meant to judge."""
    if "|" not in command:
        return command
    script = command.encode(errors="surrogateescape")
    for place, text in sorted(_excuses(_parsed(command), is_negated=False), reverse=True):
        script = script[:place] + text + script[place:]
    return f"set -o pipefail; {script.decode(errors='surrogateescape')}"


def needing_its_programs(command: str) -> str:
    """Otherwise `! rg TODO` and `test -z "$(rg TODO)"` pass wherever there is no rg."""
    if not _CAN_HIDE_A_STATUS.search(command):
        return command
    optional = "|".join(["''", *map(shlex.quote, _with_a_fallback(_parsed(command)))])
    return _FAIL_IF_ONE_IS_MISSING.replace("OPTIONAL", optional) + command


def _parsed(command: str) -> Node:
    script = command.encode(errors="surrogateescape")
    return Parser(Language(tree_sitter_bash.language())).parse(script).root_node


def _with_a_fallback(node: Node) -> Iterator[str]:
    """The programs on the left of a `||`."""
    for pipeline in _pipelines_in(node, is_negated=False):
        for command in pipeline.commands:
            yield from _with_a_fallback(command)
            name = command.child_by_field_name("name")
            if name and name.text and pipeline.has_a_fallback and not pipeline.is_negated:
                yield name.text.decode(errors="surrogateescape")


def _excuses(node: Node, *, is_negated: bool) -> Iterator[tuple[int, bytes]]:
    """What to insert, and where, around each command that may fail."""
    for pipeline in _pipelines_in(node, is_negated=is_negated):
        for command in pipeline.commands:
            yield from _excuses(command, is_negated=pipeline.is_negated)
        if pipeline.is_judged_by_its_end:
            for command, pipe in zip(pipeline.commands, pipeline.pipes, strict=False):
                yield command.start_byte, b"{ "
                yield pipe.start_byte, b" || true; } "


def _pipelines_in(node: Node, *, is_negated: bool) -> list[_Pipeline]:
    found = [_Pipeline(is_negated)]
    for part in _parts_of(node):
        is_a_command = part.is_named and not _NO_COMMAND.fullmatch(part.type)
        if part.type in ("|", "|&") and part.parent and part.parent.type == "pipeline":
            found[-1].pipes.append(part)
        elif part.type == "||":
            found[-1].has_a_fallback = True
        elif part.type == "!":
            found.append(_Pipeline(is_negated=True))
        elif is_a_command:
            if len(found[-1].commands) > len(found[-1].pipes):
                found.append(_Pipeline(is_negated))
            found[-1].commands.append(part)
    return found


def _parts_of(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield from _parts_of(child) if child.type in _GROUPS else (child,)
