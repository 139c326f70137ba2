"""Makes a pipeline fail when any of its commands does, unless its last one is meant to judge."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_JUDGE = re.compile(rb"(\w+=\S* +)*([ef]?grep(?! +-\w*v)|rg|diff|cmp|wc)\b")
# The grammar nests these otherwise than the shell does, so only the order of their parts is used.
_GROUPS = ("list", "pipeline", "redirected_statement", "negated_command", "heredoc_redirect")
_NO_COMMAND = re.compile(r"comment|ERROR|heredoc_\w+|\w+_redirect")


@dataclass
class _Pipeline:
    is_negated: bool
    commands: list[Node] = field(default_factory=list)
    pipes: list[Node] = field(default_factory=list)

    @property
    def is_judged_by_its_end(self) -> bool:
        return self.is_negated or any(_JUDGE.match(one.text or b"") for one in self.commands[1:])


def with_pipefail(command: str) -> str:
    if "|" not in command:
        return command
    script = command.encode(errors="surrogateescape")
    root = Parser(Language(tree_sitter_bash.language())).parse(script).root_node
    for place, text in sorted(_excuses(root, is_negated=False), reverse=True):
        script = script[:place] + text + script[place:]
    return f"set -o pipefail; {script.decode(errors='surrogateescape')}"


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
