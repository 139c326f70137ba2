"""The buttons that suit a loop's state."""

from treadle_bot.views.parts import Button
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Approval, NoTestsRan, Stalled, Waiting


def controls(loop: Loop) -> tuple[Button, ...]:
    if loop.has_ended or loop.reason == "stopping":
        return ()
    return (*decisions(loop), Button("Stop", f"stop {loop.id}", "danger"))


def decisions(loop: Loop) -> tuple[Button, ...]:
    def approve(label: str) -> Button:
        return Button(label, f"approve {loop.id}", "primary", seen=loop.jobs)

    match loop.state:
        case Waiting(reason=Approval()):
            return approve("Approve"), Button("Reject", f"reject {loop.id}", seen=loop.jobs)
        case Waiting(reason=NoTestsRan()):
            return (approve("Go anyway"),)
        case Waiting(reason=Stalled()):
            return (approve("Go on"),)
        case _:
            return ()
