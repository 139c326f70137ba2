"""A modal or Home tab at one moment. A change makes a new one."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from .content.blocks import Block
from .content.views import HomeView, Input, Modal, parse_view
from .protocol import APP_ID, BOT_ID, TEAM_ID, Json, new_secret


@dataclass(frozen=True)
class SlackView:
    user: str
    definition: Json
    id: str = field(default_factory=lambda: f"V{secrets.token_hex(5).upper()}")
    hash: str = field(default_factory=new_secret)
    errors: dict[str, str] = field(default_factory=dict)

    @cached_property
    def shape(self) -> HomeView | Modal:
        return parse_view(self.definition)

    @property
    def blocks(self) -> dict[str, Block | Input]:
        """By id. Slack makes one up for a block that has none."""
        return {b.block_id or f"auto{index}": b for index, b in enumerate(self.shape.blocks)}

    @property
    def inputs(self) -> dict[str, Input]:
        return {key: block for key, block in self.blocks.items() if isinstance(block, Input)}

    @property
    def fields(self) -> dict[str, str]:
        """The initial text or option value of each input, or "" if it has none."""
        return {key: block.element.initial for key, block in self.inputs.items()}

    def problems(self, entered: Mapping[str, str]) -> dict[str, str]:
        values = self._values(entered)
        found = {key: block.problem(values[key]) for key, block in self.inputs.items()}
        return {key: problem for key, problem in found.items() if problem}

    def as_json(self, entered: Mapping[str, str] | None = None) -> Json:
        blocks = zip(self.blocks, self.definition["blocks"], strict=True)
        return {
            **self.definition,
            "id": self.id,
            "root_view_id": self.id,
            "hash": self.hash,
            "team_id": TEAM_ID,
            "app_id": APP_ID,
            "bot_id": BOT_ID,
            "callback_id": self.shape.callback_id,
            "private_metadata": self.shape.private_metadata,
            "blocks": [block | {"block_id": key} for key, block in blocks],
            "state": {"values": {} if entered is None else self._state(entered)},
        }

    def _values(self, entered: Mapping[str, str]) -> dict[str, str]:
        if unknown := entered.keys() - self.inputs.keys():
            raise LookupError(f"The view has no input {min(unknown)!r}. It has {self.fields}.")
        return {**self.fields, **entered}

    def _state(self, entered: Mapping[str, str]) -> Json:
        values = self._values(entered)
        return {
            key: {block.element.action_id or "auto": block.element.state(values[key])}
            for key, block in self.inputs.items()
        }
