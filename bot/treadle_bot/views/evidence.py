"""What Treadle saw for itself, and the agent's notes, as parts of a post."""

from collections.abc import Iterator

from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.text import one_line
from .parts import Code, Line, Listing, Part, Strong


def last_run(loop: Loop) -> Iterator[Part]:
    if loop.proof and (run := loop.proof.run):
        yield Line(Strong("Proof"), "  ", command_of(run), f" {run.result} on a fresh checkout")
        yield from output_of(run.output, f"{loop.id}-proof.txt")
        if (hidden := loop.proof.hidden_check_passed) is not None:
            yield Line(f"The hidden check {'passed' if hidden else 'failed'}.")
    elif (run := loop.check) and not isinstance(loop.state, Failed):
        yield Line(Strong("Last check"), "  ", command_of(run), f" {run.result}")
        yield from output_of(run.output, f"{loop.id}-check.txt")


def state_file(loop: Loop) -> Iterator[Part]:
    if loop.last_tick:
        yield Line(Strong("State file"))
        yield Listing(loop.notes.text, f"{loop.id}-state.md")


def command_of(run: CheckRun) -> Code:
    return Code(one_line(run.command, 300))


def output_of(text: str, file_name: str) -> Iterator[Part]:
    if text.strip():
        yield Listing(text, file_name, keep="end")
