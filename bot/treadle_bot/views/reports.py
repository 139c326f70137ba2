"""What a loop's thread is told when the loop waits, ends, or catches a false claim."""

from collections.abc import Iterator
from pathlib import Path
from typing import assert_never

from treadle_bot.views import climbs, gates, network, races
from treadle_bot.views.card import headline, spend, summary
from treadle_bot.views.controls import decisions
from treadle_bot.views.lessons import learned
from treadle_bot.views.parts import (
    Aside,
    Buttons,
    Code,
    Line,
    Listing,
    Part,
    Person,
    Quote,
    Strong,
    View,
    marked_up,
)
from treadle_bot.views.standing import standing
from treadle_core.excerpts import head, one_line
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed, Obstructed
from treadle_core.loop.rules import Notice
from treadle_core.loop.states import (
    Approval,
    CannotShip,
    Children,
    DoubtfulCheck,
    Hold,
    Objection,
    OnGitHub,
    Question,
    Reason,
    RefusedHosts,
    Stalled,
    Stopped,
    Waiting,
)
from treadle_core.units import count, duration

_ON_PROTECTION = (
    "Approve accepts it. Reject undoes it, and the loop goes on. Tests, what steers them, and "
    "scripts that the check runs are protected, unless the project lists them under release."
)


def notice(kind: Notice, loop: Loop) -> View:
    match kind:
        case "rest":
            return report(loop)
        case "advice":
            return gates.advice_post(loop)
        case "revise":
            return gates.revise_post(loop)
        case "feedback":
            return gates.feedback_post(loop)
        case "reminder":
            return _reminder(loop)
        case "false_claim":
            return _false_claim(loop)
        case _:
            assert_never(kind)


def report(loop: Loop) -> View:
    """For a loop that waits or has ended."""
    alert = Person(loop.origin.user) if _is_worth_an_alert(loop) else None
    parts = (headline(loop), *details(loop))
    if buttons := decisions(loop):
        parts += (Buttons(buttons),)
    files = loop.delivery.files if loop.delivery and loop.has_ended else ()
    is_over = loop.has_ended or loop.reason == "pull_request"
    chart = (races.chart(loop) or climbs.chart(loop)) if is_over else None
    return View(summary(loop), parts, tuple(map(Path, files)), alert, chart)


def details(loop: Loop) -> Iterator[Part]:
    if isinstance(loop.state, Waiting):
        yield from _wait(loop, loop.state.reason)
    elif loop.has_ended:
        yield from _cause(loop)
        yield from races.outcome(loop)
        yield from _result(loop)
        yield from _ignored_files(loop)
        yield from network.refusals(loop)
        yield from climbs.outcome(loop)
        yield from gates.shipment(loop)
        yield from _evidence(loop)
        yield from gates.verdicts(loop)
        yield from _notes(loop)
        yield from learned(loop.learned, loop.since)
        took = duration(loop.since - loop.created_at)
        yield Aside((f"{races.effort(loop)} · spend {spend(loop)} · {took}",))


def _is_worth_an_alert(loop: Loop) -> bool:
    return (
        loop.has_ended
        or loop.reason == "pull_request"
        or (loop.needs_a_person and isinstance(loop.state, Waiting))
    )


def _reminder(loop: Loop) -> View:
    still = Line("🔔 ", Strong("Still waiting"), f" · {standing(loop).why} · ", Code(loop.id))
    return View(summary(loop), (still, Buttons(decisions(loop))), alert=Person(loop.origin.user))


def _false_claim(loop: Loop) -> View:
    claim = f" · the agent said done after tick {loop.budget.ticks}, but "
    if loop.proof and loop.proof.hidden_check_passed is False:
        line = Line("⚠️ ", Strong("Not done yet"), claim, "the hidden check fails.")
        return View(f"Loop {loop.id}: the agent said done, but the hidden check fails", (line,))
    if loop.proof and loop.proof.breaches:
        line = Line("⚠️ ", Strong("Not done yet"), claim, head(loop.proof.breaches[0], 600))
        return View(f"Loop {loop.id}: the agent said done, but a guard is broken", (line,))
    failed_proof = loop.proof.run if loop.proof else None
    run = failed_proof or loop.check
    assert run
    where = " on a fresh checkout" if failed_proof else ""
    parts = (
        Line("⚠️ ", Strong("Not done yet"), claim, _command(run), f" {run.result}{where}."),
        *_output(run.output, f"{loop.id}-check.txt"),
    )
    return View(f"Loop {loop.id}: the agent said done, but the check fails", parts)


def _wait(loop: Loop, reason: Reason) -> Iterator[Part]:
    match reason:
        case Question(text=text, choices=choices):
            yield Quote(text)
            if choices and loop.origin.channel is None:
                yield Line("It suggests: ", " · ".join(choices))
            meanwhile = "The others race on" if loop.lane else "Nothing is spent"
            yield marked_up(f"Answer {_how_to_speak(loop)}. {meanwhile} meanwhile.")
        case Children():
            yield Line("It goes on when they have ended, and spends nothing meanwhile.")
        case Approval():
            yield from _protected_change(loop)
        case RefusedHosts(obstacle=obstacle):
            whose = "all loops of this project" if loop.spec.project else "this loop"
            yield Line(
                _command(obstacle.run),
                f" {obstacle.run.result}, after the sandbox refused it ",
                *network.listed(obstacle.hosts),
                ". No money has been spent.",
            )
            yield from _output(obstacle.run.output, f"{loop.id}-check.txt")
            yield Aside((f"A host that you allow is open to {whose}, agents included.",))
        case DoubtfulCheck(obstacle=Obstructed(run=run, detail=detail)):
            lacks = marked_up(f"{detail} No money has been spent.").spans
            yield Line(_command(run), f" {run.result}. ", *lacks)
            yield from _output(run.output, f"{loop.id}-check.txt")
        case Hold(detail=detail) if loop.is_over_a_limit:
            kept = ", but not yet committed" if loop.reason == "disk" else ""
            yield Line(
                f"Its programs were ended, because they used {detail}. Its files are kept{kept}. "
                "Raise the limit in config.toml, or resume to have the agent try with less."
            )
        case DoubtfulCheck():
            assert loop.check
            yield Line(
                _command(loop.check),
                " ran no test, so it may prove nothing. No money has been spent.",
            )
            yield from _output(loop.check.output, f"{loop.id}-check.txt")
        case Stalled():
            yield marked_up(f"Steer it {_how_to_speak(loop)}. This is what it has tried.")
            yield from _notes(loop)
            yield from _evidence(loop)
            yield from network.refusals(loop)
        case Objection():
            yield from gates.objection(loop, reason)
        case CannotShip(detail=detail):
            yield marked_up(head(detail, 1_500))
        case OnGitHub():
            yield from gates.shipment(loop)
            yield Line(
                "A merge ends the loop. Failed CI, a conflict or your message "
                "wakes it, and it spends nothing meanwhile."
            )
        case Hold():
            yield Line("Its work is kept, and the wait costs no tick and no money.")
            if reason.kind in ("outage", "remote"):
                yield Listing(reason.detail, f"{loop.id}-error.txt")
        case _:
            assert_never(reason)


def _how_to_speak(loop: Loop) -> str:
    verb = f"with `say {loop.id} …`"
    if loop.origin.channel is None:
        return verb
    return f"in the thread{', mentioning Treadle' if loop.origin.thread else ''}, or {verb}"


def _protected_change(loop: Loop) -> Iterator[Part]:
    assert loop.proof
    assert loop.proof.protected
    change = loop.proof.protected
    yield Line(
        "Commit ",
        Code(loop.proof.commit[:10]),
        " changes ",
        head(", ".join(change.paths), 500),
        ".",
    )
    if loop.spec.check and change.passes_with_originals:
        yield Line("The check passes both with this change and without it.")
    elif loop.spec.check:
        yield Line("The check passes with this change, and ", Strong("fails without it"), ".")
    yield Listing(change.diff, f"{loop.id}-protected.diff")
    yield Aside((_ON_PROTECTION,))


def _cause(loop: Loop) -> Iterator[Part]:
    match loop.state:
        case Stopped(by=by, processes_ended=ended) if by != "GitHub":
            yield Line(
                "Stopped by ", Person(by), f". {count(ended, 'process', 'processes')} ended."
            )
        case Failed(detail=detail, output=output):
            yield marked_up(head(detail, 1_500))
            yield from _output(output, f"{loop.id}-failure.txt")
            if loop.reason in ("setup", "check", "metric"):
                yield Aside(
                    ("Resume keeps this set-up and check. To change those, start a new loop.",)
                )
    if loop.approved:
        yield Line(
            "Its changes to protected files were approved by ", Person(loop.approved.by), "."
        )
    for breach in loop.breaches[:3]:
        yield Line(head(breach, 600))
    for reason in loop.checkpoint.left_out[:3] if loop.checkpoint else ():
        yield Line(f"Not committed: {head(reason, 300)}.")


def _result(loop: Loop) -> Iterator[Part]:
    delivery = loop.delivery
    if delivery is None or loop.checkpoint is None:
        return
    commit, stat = Code(delivery.commit[:10]), f" · {loop.checkpoint.stat}"
    if delivery.form == "files":
        yield Line(Strong("Result"), "  commit ", commit, stat)
    else:
        yield Line(Strong("Branch"), "  ", Code(delivery.branch), " at ", commit, stat)
    if delivery.form == "bundle" and delivery.place:
        fetch = f"git fetch {Path(delivery.place).name} {delivery.branch}:{delivery.branch}"
        yield Line("To get it from the bundle: ", Code(fetch))
    if delivery.place:
        yield Aside((f"On Treadle's machine: {delivery.place}",))
    if delivery.remark:
        yield Line(head(delivery.remark, 1_000))


def _ignored_files(loop: Loop) -> Iterator[Part]:
    if ignored := loop.ignored:
        names = head(", ".join(ignored.names), 500)
        yield Line(Strong("Not committed"), f"  git ignores {names}")
        yield Aside((f"Kept on Treadle's machine: {ignored.place}",))


def _evidence(loop: Loop) -> Iterator[Part]:
    if loop.proof and (run := loop.proof.run):
        yield Line(Strong("Proof"), "  ", _command(run), f" {run.result} on a fresh checkout")
        yield from _output(run.output, f"{loop.id}-proof.txt")
        if (hidden := loop.proof.hidden_check_passed) is not None:
            yield Line(f"The hidden check {'passed' if hidden else 'failed'}.")
    elif (run := loop.check) and not isinstance(loop.state, Failed):
        yield Line(Strong("Last check"), "  ", _command(run), f" {run.result}")
        yield from _output(run.output, f"{loop.id}-check.txt")


def _notes(loop: Loop) -> Iterator[Part]:
    if loop.last_tick:
        yield Line(Strong("State file"))
        yield Listing(loop.notes.text, f"{loop.id}-state.md")


def _command(run: CheckRun) -> Code:
    return Code(one_line(run.command, 300))


def _output(text: str, file_name: str) -> Iterator[Part]:
    if text.strip():
        yield Listing(text, file_name, keep="end")
