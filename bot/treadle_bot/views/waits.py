"""What people are shown of the waits that any loop can meet."""

from treadle_core.features.assistant.state import hears_every_reply
from treadle_core.features.metric.state import PLATEAU
from treadle_core.features.race.state import RaceState
from treadle_core.loop.model import Loop
from treadle_core.loop.states import (
    BudgetHold,
    DoubtfulCheck,
    HaltHold,
    Hold,
    OutageHold,
    Question,
    RateLimitHold,
    RemoteHold,
    ResourceHold,
    Stalled,
)
from treadle_core.units import count, moment
from . import network
from .buttons import decide, resume_buttons, stop_button, to_read_on
from .evidence import agents_note, command_of, last_run, output_of
from .hooks import ASLEEP, HAND, Status, WaitView, describe_wait, needs_a_decision
from .parts import Line, Listing, Part, Person, Quote, marked_up
from .shipping import unfinished_push


@describe_wait.register
def _(reason: Question, loop: Loop) -> WaitView:
    details: list[Part] = [Quote(reason.text)]
    if reason.choices and loop.origin.channel is None:
        details.append(Line("It suggests: ", " · ".join(reason.choices)))
    meanwhile = "The others race on" if loop[RaceState].attempt else "Nothing is spent"
    return WaitView(
        Status(HAND, "Needs an answer", "the agent has a question"),
        (*details, marked_up(f"Answer {_how_to_speak(loop)}. {meanwhile} meanwhile.")),
        (*(decide(loop, choice, "say", choice) for choice in reason.choices), stop_button(loop)),
        "Type your answer, or `stop`:",
    )


@describe_wait.register
def _(reason: DoubtfulCheck, loop: Loop) -> WaitView:
    obstacle = reason.obstacle
    run = obstacle.run if obstacle else loop.check
    assert run
    why = (
        f" {run.result}. {obstacle.detail}"
        if obstacle
        else " ran no test, so it may prove nothing."
    )
    what = "something that the check needs is missing" if obstacle else "the check ran no tests"
    return WaitView(
        needs_a_decision(what),
        (
            Line(command_of(run, loop), *marked_up(f"{why} No money has been spent.").spans),
            *output_of(run.output, f"{loop.id}-check.txt"),
        ),
        (
            decide(loop, "Go anyway", "approve"),
            decide(loop, "Try again", "resume"),
            stop_button(loop),
        ),
        "Type `approve` to go anyway, `resume` to try again, or `stop`:",
    )


@describe_wait.register
def _(reason: Stalled, loop: Loop) -> WaitView:
    idle = f"no new code in {count(loop.streaks.idle, 'tick')}"
    why = f"{PLATEAU} tries at mending it were dropped" if loop.traits.is_measured else idle
    steer = marked_up(f"Give the agent advice {_how_to_speak(loop)}, or let it go on.")
    return WaitView(
        Status(HAND, "Stuck", why),
        (steer, *agents_note(loop), *last_run(loop), *network.refusals(loop), to_read_on(loop)),
        (decide(loop, "Go on", "approve"), stop_button(loop)),
        "Type advice for the agent, `approve` to go on as before, or `stop`:",
    )


@describe_wait.register
def _(hold: ResourceHold, loop: Loop) -> WaitView:
    if hold.until:
        told = marked_up(
            "The disk of Treadle's home is nearly full, so no program may run. Its files are kept. "
            "It goes on by itself once there is room, which `treadle prune` may make."
        )
        return WaitView(Status(ASLEEP, "Waiting", "the disk is nearly full"), [told])
    kept = ", but not yet committed" if hold.kind == "disk" else ""
    told = Line(
        f"Its programs were ended, because they used {hold.detail}. Its files are kept{kept}. "
        "Raise the limit in config.toml, or resume to have the agent try with less."
    )
    status = Status(HAND, "Held", f"it passed its limit on {hold.kind}")
    buttons = (*resume_buttons(loop), stop_button(loop))
    return WaitView(status, [told], buttons, "Type `resume` to go on, or `stop`:")


@describe_wait.register
def _(hold: Hold, loop: Loop) -> WaitView:
    details: list[Part] = [Line("Its work is kept, and the wait costs no tick and no money.")]
    if isinstance(hold, HaltHold) and hold.detail:
        details.insert(0, Line(Person(hold.detail), " has halted all loops."))
    if isinstance(hold, OutageHold | RemoteHold):
        details += [Listing(hold.detail, f"{loop.id}-error.txt"), *unfinished_push(loop)]
    if isinstance(hold, BudgetHold) and hold.until is None:
        fix = f"one run costs more than a day's {hold.detail}; raise limits.daily_cost, then resume"
        why = fix if hold.detail else "too little is left for its review"
        return WaitView(Status(HAND, "Needs money", why), details, resume_buttons(loop))
    until = moment(hold.until) if hold.until else ""
    whys = {
        RateLimitHold: f"rate-limited by the model provider until {until}",
        OutageHold: f"the model provider is down; next try {until}",
        BudgetHold: f"the daily limit of {hold.detail} is reached; goes on {until}",
        RemoteHold: f"the repository is out of reach for now; next try {until}",
        HaltHold: "Treadle is halted",
    }
    return WaitView(Status(ASLEEP, "Waiting", whys[type(hold)]), details)


def _how_to_speak(loop: Loop) -> str:
    verb = f"with `say {loop.id} …`"
    if loop.origin.channel is None:
        return verb
    return f"in the thread{'' if hears_every_reply(loop) else ', mentioning Treadle'}"
