"""A command on its way through the engine, and the answer that comes back."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from treadle_bot.views.json import loop_data
from treadle_bot.views.parts import Button, View, sentence
from treadle_core.engine.engine import Engine
from treadle_core.engine.request import Attachment
from treadle_core.errors import Refused
from treadle_core.features.learning.operator_actions import project_scope
from treadle_core.loop.events import Control, Say
from treadle_core.loop.model import Loop
from treadle_core.masking import Masker
from treadle_core.origin import current_origin
from treadle_core.text import named
from .grammar import Command, split_verb


@dataclass(frozen=True)
class Answer:
    view: View
    data: JsonValue = None
    # The loops that the command was about.
    loops: tuple[Loop, ...] = ()
    started: Loop | None = None


@dataclass(frozen=True)
class CommandCall:
    engine: Engine
    command: Command
    # The operator's working directory, for a front end on this machine.
    folder: Path | None = None
    # Names the message or click, so that a second delivery of it does nothing.
    key: str | None = None
    # From the button that was pressed, if it was one.
    seen: int | None = None
    # For `rules` and `hosts`: the project of the loop in whose thread it was typed.
    scope: str | None = None
    # For `start`: what was said and attached where it was asked for.
    quoted: str = ""
    attachments: tuple[Attachment, ...] = ()
    # For `resume`: what was written in its thread since it ended.
    replies: tuple[Say, ...] = ()

    @property
    def by(self) -> str:
        return current_origin().user

    @property
    def in_terminal(self) -> bool:
        return self.folder is not None

    @property
    def rest(self) -> str:
        """The text after the loop's id."""
        return "".join(self.command.text.split(maxsplit=1)[1:]).strip()

    @property
    def mask(self) -> Masker:
        return self.engine.settings.last_good().mask

    def action(self) -> tuple[str, str]:
        """For a verb with actions: the one that was typed, and the text after it."""
        word, rest = split_verb(self.command.text)
        return named(word or "list", self.command.verb.action_names, "action"), rest

    def control(self, loop: Loop, *events: Control) -> Loop:
        return self.engine.control(loop.id, *events, key=self.key)

    def loop(self, *, is_whole: bool = True) -> Loop:
        if not self.command.text:
            ids = "`list` shows the ids of live ones, and `list --all` also of those that ended."
            raise Refused(f"Which loop? Use `{self.command.verb.usage}`. {ids}")
        typed = self.command.text.split()[0].strip("`*.,:")
        return self.shown(self.engine.find(typed, is_whole=is_whole))

    def project(self) -> str:
        """The key under which the project's lessons and hosts are stored."""
        name = self.command.options.get("project")
        if self.scope and not name:
            return self.scope
        return project_scope(self.engine, str(name) if name else None, self.folder)

    def shown(self, loop: Loop) -> Loop:
        """Masked before any view shortens it, so that no half of a secret gets out."""
        return self.mask.model(loop)

    def answer(self, loop: Loop, text: str, *buttons: Button) -> Answer:
        return Answer(sentence(text, *buttons), loop_data(self.shown(loop)), (loop,))


def how_to_drive(engine: Engine, loop: Loop) -> str:
    if engine.lacks_workers:
        return "`treadle worker`"
    return f"`treadle serve` or `treadle watch {loop.id}`"


def that_it_began(loop: Loop) -> str:
    return f"{'Looking into it, as' if loop.traits.is_proposed else 'Started loop'} `{loop.id}`."
