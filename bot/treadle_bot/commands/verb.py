"""A verb: what it takes, and how help shows it."""

from dataclasses import dataclass

from treadle_core.options import Option


@dataclass(frozen=True)
class Verb:
    name: str
    takes: str
    summary: str
    options: tuple[Option, ...] = ()
    terminal_only: bool = False

    @property
    def prints_json(self) -> bool:
        return self.name not in ("help", "serve", "demo", "init", "mcp", "worker")

    @property
    def usage(self) -> str:
        switches = [f"[{option.flag} {option.value}".strip() + "]" for option in self.options]
        shown = switches if len(switches) <= 2 else ["[options]"]
        return " ".join(filter(None, [self.name, self.takes, *shown]))
