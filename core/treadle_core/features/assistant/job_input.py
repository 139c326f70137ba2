"""What the assistant's job is given beside its own loop."""

from treadle_core.jobs.input_parts import InputPart


class AssistantInput(InputPart):
    projects: tuple[str, ...] = ()
    # What the other loops of this conversation have done.
    conversation: str = ""
