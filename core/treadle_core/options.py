"""An option of a command: its name, its help, and how its value is read."""

from collections.abc import Callable
from dataclasses import dataclass

from treadle_core.errors import Refused

_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Option:
    name: str
    # What stands for its value in help. Empty for a switch.
    value: str
    summary: str
    parse: Callable[[str], object] = str

    @property
    def flag(self) -> str:
        return f"--{self.name}"

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")

    @property
    def takes_a_command(self) -> bool:
        return self.value.startswith("CMD")

    @property
    def takes_many_words(self) -> bool:
        return self.takes_a_command or self.value.endswith(("TEXT", "REGEX"))

    def read(self, typed: str | None) -> object:
        if not self.value:
            if (answer := _SWITCH.get((typed or "true").strip().lower())) is None:
                raise Refused(f"{self.flag} takes true or false, or no value.", about=self.key)
            return answer
        if not typed or typed.isspace():
            raise Refused(f"{self.flag} needs a value: `{self.flag} {self.value}`.")
        try:
            return self.parse(typed.strip())
        except ValueError as complaint:
            raise Refused(f"{self.flag} {complaint}, not “{typed[:80]}”.", about=self.key) from None


def one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"needs {', '.join(words[:-1])} or {words[-1]}")
        return text.lower()

    return parse
