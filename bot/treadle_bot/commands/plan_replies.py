"""Options at the end of a reply. They change a plan, and are only words to a loop at work."""

from treadle_core.errors import Refused
from treadle_core.features.assistant.state import Revise
from treadle_core.features.plan.check_labels import has_a_command_to_check
from treadle_core.features.plan.markdown_lines import lines_of
from treadle_core.loop.events import Control, Edited, Say
from treadle_core.loop.mailbox import message_from
from treadle_core.loop.model import Loop
from .options import read_options
from .parse_chat_options import split_options
from .verbs import VERBS


def events_of(say: Say, loop: Loop) -> tuple[Control, ...]:
    options, words = _options_and_words(say.text, loop)
    if not options:
        return (say,)
    revise = Revise.model_validate({**options, "by": say.by, "seen": say.seen})
    return (revise, say.but(seen=None, without_options=words)) if words or say.files else (revise,)


def events_of_an_edit(edited: Edited, loop: Loop) -> tuple[Control | Edited, ...]:
    old = message_from(loop, edited.source)
    if old is None or edited.text is None:
        return (edited,)
    before, _ = _options_and_words(old.text, loop)
    now, words = _options_and_words(edited.text, loop)
    if taken_back := sorted(before.keys() - now.keys()):
        flag = f"--{taken_back[0].replace('_', '-')}"
        raise Refused(f"An edit cannot take back {flag}. Reply with the value that you want.")
    changes = {key: value for key, value in now.items() if value != before.get(key)}
    revisions = [Revise.model_validate({**changes, "by": old.sender})] if changes else []
    return (*revisions, edited.but(without_options=words if now else None))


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
    limits = limits_in(text)
    on_limits = limits and f"A reply changes no limit. `resume {loop.id} {limits}` does that."
    return f"{remark_on_a_check(text)} {on_limits}".strip()


def remark_on_a_check(text: str) -> str:
    has_one = any(map(has_a_command_to_check, lines_of(text)))
    return "The checks are fixed at the start, so Treadle will not run that one." * has_one


def _options_and_words(text: str, loop: Loop) -> tuple[dict[str, object], str]:
    """A question may be about an option, and so sets none."""
    if loop.has_ended or not loop.traits.is_proposed or text.rstrip().endswith("?"):
        return {}, text
    words, given = split_options(text, VERBS["ask"].options)
    editable = [option.flag for option in VERBS["edit"].options]
    if others := [option.flag for option, _ in given if option.flag not in editable]:
        raise Refused(
            f"That reply was not passed on, since it can set only {', '.join(editable)}. "
            f"For {others[0]}, cancel `{loop.id}` and ask again with it."
        )
    return read_options(given), words
