"""A message as it is drawn. The page and `SlackMessage.shown` both read this tree."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal[
    "text", "bold", "italic", "strike", "code", "mention", "channel", "link",
    "paragraph", "pre", "quote", "header", "divider",
    "group", "fields", "context", "actions", "button",
]  # fmt: skip

_SEPARATORS: dict[Kind, str] = {"group": "\n", "fields": "\n", "context": " ", "actions": " "}


@dataclass(frozen=True)
class ConfirmDialog:
    title: str
    text: str
    confirm: str
    deny: str


@dataclass(frozen=True)
class Action:
    action_id: str | None
    value: str | None
    style: str | None
    question: ConfirmDialog | None


@dataclass(frozen=True)
class Node:
    kind: Kind
    text: str = ""
    children: tuple["Node", ...] = ()
    target: str | None = None
    action: Action | None = None

    @property
    def shown(self) -> str:
        parts = filter(None, (child.shown for child in self.children))
        return self.text + _SEPARATORS.get(self.kind, "").join(parts)
