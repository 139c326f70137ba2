"""What Treadle saw for itself, and the agent's notes, as parts of a post."""

from collections.abc import Iterator

from treadle_core.features.plan.state import PlanSpec
from treadle_core.features.shipping.state import ShippingState
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import Stopped
from treadle_core.text import head
from treadle_core.workspace.shell_scripts import command_line
from .parts import Aside, Code, Line, Listing, Part, Span, Strong
from .prose import prose

AGENT_IS_TOLD = Aside(("The agent is told, and goes on.",))
_NOTE_CHARACTERS = 1_500


def last_run(loop: Loop) -> Iterator[Part]:
    if loop.proof and (run := loop.proof.run):
        too = _with_the_second_check(loop) if run.passed and not loop.proof.breaches else ()
        result = f" {run.result} on a fresh checkout"
        yield Line(Strong("Proof"), "  ", command_of(run, loop), result, *too)
        yield from () if run.passed else output_of(run.output, f"{loop.id}-proof.txt")
        if (hidden := loop.proof.hidden_check_passed) is not None:
            yield Line(f"The hidden check {'passed' if hidden else 'failed'}.")
    elif loop.spec[PlanSpec].has_a_joined_check and loop.origin.channel:
        # The steps say which fails, and Notes has the output.
        return
    elif (run := loop.check) and not isinstance(loop.state, Failed):
        yield Line(Strong("Last check"), "  ", command_of(run, loop), f" {run.result}")
        # Under Stop, a traceback looks as if that had broken something. Notes has it.
        if not (run.passed or (isinstance(loop.state, Stopped) and loop.origin.channel)):
            yield from output_of(run.output, f"{loop.id}-check.txt")


def _with_the_second_check(loop: Loop) -> tuple[Span, ...]:
    if not (loop.baseline and loop.spec.second_check):
        return ()
    command = Code(command_line(loop.spec.second_check, 300))
    if loop.baseline.second_check_passed_in_part:
        return ", and ", command, ", which had failures already, has no new ones"
    if loop.baseline.second_check_passed:
        return ", and so did ", command
    return ". The usual check, ", command, ", was left out, since it failed before the work."


def agents_note(loop: Loop) -> Iterator[Part]:
    """Once it has ended, that on the whole change, and not on a later fix to its pull request."""
    shipping, title, summary = loop[ShippingState], loop.account.title, loop.notes.summary
    if loop.has_ended and (shipping.first_title or shipping.first_summary):
        title, summary = shipping.first_title, shipping.first_summary
    if loop.last_tick:
        if (title or summary) and (loop.traits.is_sent_back or not loop.is_proved):
            yield Aside(("The agent's own account, which is not proved:",))
        yield from [Line(Strong(title))] if title else ()
        yield from prose(head(summary, _NOTE_CHARACTERS), f"{loop.id}-note.md")


def command_of(run: CheckRun, loop: Loop) -> Span:
    plan = loop.spec[PlanSpec]
    is_joined = plan.has_a_joined_check and run.command == loop.spec.check and plan.checks[1:]
    if is_joined:
        return "the steps' checks" if run.passed else "a step's check"
    return Code(command_line(run.command, 300))


def output_of(text: str, file_name: str) -> Iterator[Part]:
    if text.strip():
        yield Listing(text, file_name, keep="end")
