"""Options at the end of a reply. They change a plan, and are only words to a loop at work."""

from treadle_core.errors import Refused
from treadle_core.features.assistant.state import Revise
from treadle_core.features.plan.markdown_lines import lines_of
from treadle_core.features.plan.task_checks import has_a_test_command
from treadle_core.loop.events import Control, Say
from treadle_core.loop.model import Loop
from .options import read_options
from .parse_chat_options import split_options
from .verbs import VERBS


def events_of(say: Say, loop: Loop) -> tuple[Control, ...]:
    """A question may be about an option, and so sets none."""
    if loop.has_ended or not loop.traits.is_proposed or say.text.rstrip().endswith("?"):
        return (say,)
    words, given = split_options(say.text, VERBS["ask"].options)
    editable = [option.flag for option in VERBS["edit"].options]
    if others := [option.flag for option, _ in given if option.flag not in editable]:
        raise Refused(
            f"That reply was not passed on, since it can set only {', '.join(editable)}. "
            f"For {others[0]}, cancel `{loop.id}` and ask again with it."
        )
    if not given:
        return (say,)
    revise = Revise.model_validate({**read_options(given), "by": say.by, "seen": say.seen})
    return (revise, say.but(seen=None, without_options=words)) if words or say.files else (revise,)


def without_options(text: str) -> str:
    try:
        return split_options(text, VERBS["edit"].options)[0]
    except Refused:
        return text


def limits_in(text: str) -> str:
    """Those that it ends with, as options of `resume`."""
    try:
        _, given = split_options(text, VERBS["resume"].options)
    except Refused:
        return ""
    return " ".join(f"{option.flag} {value}" for option, value in given)


def what_it_cannot_change(text: str, loop: Loop) -> str:
    if loop.traits.is_proposed:
        return ""
    remarks = []
    if any(map(has_a_test_command, lines_of(text))):
        remarks.append("The checks are fixed at the start, so Treadle will not run that one.")
    if limits := limits_in(text):
        remarks.append(f"A reply changes no limit. `resume {loop.id} {limits}` does that.")
    return " ".join(remarks)
