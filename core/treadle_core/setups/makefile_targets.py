"""Reads enough of a Makefile or justfile to say which commands its targets run."""

import re
from collections import defaultdict
from collections.abc import Iterable

_ASSIGNMENT = re.compile(r"(?m)^(?:export +)?(\w+) *[:?+]*= *(.*)")
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_RULE = re.compile(r"([^\s#:=][^#:=]*)::?(?!=)([^;#]*);?(.*)")
_INCLUDE = re.compile(r"(?m)^[-s]?include +(.+)")
_MOST_INDIRECTIONS = 3


def included_files(text: str) -> list[str]:
    return [name for line in _INCLUDE.findall(_expanded(text)) for name in line.split()]


def recipes_for(text: str, arguments: Iterable[str]) -> list[str]:
    """The lines run for the targets among `arguments`, or else for the default one."""
    needs, lines = _rules(_expanded(text))
    default = needs.get(".DEFAULT_GOAL") or [name for name in needs if name[0] != "."][:1]
    targets = [word for word in arguments if word in needs] or default
    # Any target may lead to a pattern rule.
    targets += [name for name in needs if "%" in name]
    for target in targets:
        targets += [name for name in needs.get(target, ()) if name not in targets]
    return [line.lstrip("@+- \t") for target in targets for line in lines.get(target, ())]


def _rules(text: str) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    needs: dict[str, list[str]] = defaultdict(list)
    lines: dict[str, list[str]] = defaultdict(list)
    targets: list[str] = []
    for line in re.sub(r"(?m)^(\.DEFAULT_GOAL) *:?=", r"\1:", text).splitlines():
        if rule := _RULE.fullmatch(line):
            targets = rule[1].split()
        for target in targets:
            if rule:
                needs[target] += rule[2].split()
                lines[target].append(rule[3])
            elif line.startswith((" ", "\t")):
                lines[target].append(line)
    return needs, lines


def _expanded(text: str) -> str:
    text = text.replace("\\\n", " ")
    values = {"MAKE": "make", "CURDIR": ".", **dict(_ASSIGNMENT.findall(text))}
    for _ in range(_MOST_INDIRECTIONS):
        text = _VARIABLE.sub(lambda name: values.get(name[1], f"${name[1]}"), text)
    return text
