"""Asks questions, of a person at a terminal or of a pipe with one answer to a line."""

import getpass
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from treadle_bot.cli.screen import Screen
from treadle_bot.views.parts import Line, Strong, View, marked_up
from treadle_core.errors import Refused

Taken = TypeVar("Taken")


class Prompter:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._is_typed = sys.stdin.isatty()
        if self._is_typed:
            # Importing it is what gives `input` its line editing.
            with suppress(ImportError):
                import readline  # noqa: F401

    def begin(self, title: str, text: str) -> None:
        self._show(Line("\n", Strong(title)), marked_up(text))

    def say(self, text: str) -> None:
        self._show(marked_up(text))

    def ask(
        self, question: str, take: Callable[[str], Taken], *, now: str | None, hidden: bool = False
    ) -> Taken | None:
        """Asks until `take` accepts the answer. None if the question was skipped."""
        prompt = self._screen.mask(f"{question} [{now}]: " if now else f"{question}: ")
        answer = self._read(prompt, hidden=hidden)
        while answer:
            try:
                return take(answer)
            except Refused as refusal:
                self.say(f"  {refusal}")
            if (answer := self._read(prompt, hidden=hidden)) is None:
                raise Refused(
                    f"The input ended with no good answer to “{question}”. Nothing was written."
                )
        return None

    def _read(self, prompt: str, *, hidden: bool) -> str | None:
        """None at the end of the input."""
        if not self._is_typed:
            print(prompt, flush=True)
            line = sys.stdin.buffer.readline()
            return line.decode("utf-8-sig", errors="replace").strip() if line else None
        try:
            return (getpass.getpass if hidden else input)(prompt).strip()
        except EOFError:
            print()
            return None

    def _show(self, *lines: Line) -> None:
        self._screen.out.print(self._screen.draw(View("A step", lines)))
