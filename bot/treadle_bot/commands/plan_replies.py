"""A reply to a plan, whose options are the operator's own and not for the assistant to weigh."""

from treadle_core.features.assistant.state import Revise
from treadle_core.loop.events import Control, Say
from treadle_core.loop.model import Loop
from .grammar import parse_chat


def events_of(say: Say, loop: Loop) -> tuple[Control, ...]:
    """A question may be about an option, and so sets none."""
    if loop.has_ended or not loop.traits.is_proposed or say.text.rstrip().endswith("?"):
        return (say,)
    command = parse_chat(f"edit {loop.id} {say.text}")
    if not command.options:
        return (say,)
    revise = Revise.model_validate({**command.options, "by": say.by, "seen": say.seen})
    has_words = command.text != loop.id or say.files
    return (revise, say.but(seen=None)) if has_words else (revise,)
