"""What a loop's thread is told when the loop waits, ends, or catches a false claim."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from treadle_core.features.assistant.state import AssistantState, began_work_at, branch_underneath
from treadle_core.features.learning.state import LearningState
from treadle_core.features.shipping.state import AwaitingMerge, ShippingState
from treadle_core.forges.model import ShipTarget
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Crashed, Failed
from treadle_core.loop.states import Done, Exhausted, Paused, Question, Stopped, Waiting
from treadle_core.text import head
from treadle_core.units import count, duration
from . import approval, assistant, learning, metric, network, plan, proof, race, review, shipping
from .buttons import decisions, to_read_on
from .card import guessed_prices, headline, spend, summary
from .evidence import AGENT_IS_TOLD, agents_note, command_of, last_run, output_of
from .hooks import NOTICES, describe_wait
from .parts import Aside, Buttons, Code, Line, Part, Person, Quote, Span, Strong, View, marked_up
from .status import status_of


def report(loop: Loop) -> View:
    """For a loop that waits or has ended."""
    if loop.state == Done(evidence="answered"):
        return assistant.answer_post(loop)
    if loop.origin.channel and assistant.has_kept_its_plan(loop):
        return assistant.same_plan_post(loop)
    alert = Person(loop.origin.user) if _is_worth_an_alert(loop) else None
    parts = (headline(loop), *details(loop))
    if buttons := decisions(loop):
        parts += (Buttons(buttons),)
    if loop.has_ended and (loop.leaves_work or isinstance(loop.state, Failed)):
        parts += (to_read_on(loop),)
    files = loop.delivery.files if loop.delivery and loop.has_ended else ()
    is_over = loop.has_ended or loop.waits_for(AwaitingMerge)
    chart = (race.chart(loop) or metric.chart(loop)) if is_over else None
    return View(summary(loop), parts, tuple(map(Path, files)), alert, chart)


def details(loop: Loop, *, has_a_card: bool = False) -> Iterator[Part]:
    if isinstance(loop.state, Waiting):
        yield from describe_wait(loop.state.reason, loop).details
    elif isinstance(loop.state, Paused) and loop.rewound_to is not None and loop.spec.project:
        yield Line("The branch ", Code(loop.branch), " goes back too, and is not proved as it is.")
    elif loop.has_ended and loop.traits.is_proposed:
        yield from assistant.answer(loop) if isinstance(loop.state, Done) else _cause(loop)
    elif loop.has_ended:
        yield from _cause(loop)
        yield from race.outcome(loop)
        yield from agents_note(loop)
        if not has_a_card and (steps := [*plan.checklist(loop)]):
            yield from (Line("\n", Strong("Steps")), *steps)
        yield from plan.put_back(loop)
        yield from _result(loop)
        yield from metric.outcome(loop)
        yield from shipping.shipment(loop)
        yield from last_run(loop)
        yield from proof.new_failures(loop)
        yield from proof.tests_of(loop)
        yield from review.verdicts(loop)
        yield from _ignored_files(loop)
        yield from network.refusals(loop)
        yield from learning.learned(loop[LearningState].learned, loop.since)
        yield from guessed_prices(loop)
        took = duration(loop.since - began_work_at(loop))
        yield Aside((f"{race.effort(loop)} · spend {spend(loop)} · {took}",))


def _is_worth_an_alert(loop: Loop) -> bool:
    """There is a result to pick up, or a decision to make."""
    if isinstance(loop.state, Stopped):
        return loop.state.by != loop.origin.user
    if loop.waits_for(AwaitingMerge):
        return loop[ShippingState].pushed == "change"
    return loop.has_ended or loop.is_asking


def _outputs(loop: Loop) -> View:
    assert loop.outputs
    names = ", ".join(Path(file).name for file in loop.outputs.files)
    shown = [Line("📎 ", Strong("From the agent"), f"  {names}")] if names else []
    left_out = (Line("⚠️ ", Strong("Not shown"), f"  {why}") for why in loop.outputs.left_out)
    return View(f"Loop {loop.id}: files from the agent", (*shown, *left_out))


def _unhalted(loop: Loop) -> View:
    return View(f"Loop {loop.id} goes on", (Line("▶️ The halt is lifted, and this loop goes on."),))


def _reminder(loop: Loop) -> View:
    still = Line("🔔 ", Strong("Still waiting"), f" · {status_of(loop).why} · ", Code(loop.id))
    reason = loop.state.reason if isinstance(loop.state, Waiting) else None
    question: list[Part] = [Quote(head(reason.text, 600))] if isinstance(reason, Question) else []
    return View(
        summary(loop), (still, *question, Buttons(decisions(loop))), alert=Person(loop.origin.user)
    )


def _false_claim(loop: Loop) -> View:
    def post(fault: str, *why: Span, output: Iterable[Part] = ()) -> View:
        claim = f" · the agent said done after tick {loop.budget.ticks}, but "
        told = () if loop.budget.limit_hit else (AGENT_IS_TOLD,)
        line = Line("⚠️ ", Strong("Not done yet"), claim, *why)
        return View(f"Loop {loop.id}: the agent said done, but {fault}", (line, *output, *told))

    if loop.proof and loop.proof.hidden_check_passed is False:
        return post("the hidden check fails", "the hidden check fails.")
    failed_proof = loop.proof.run if loop.proof else None
    run = failed_proof or loop.check
    if run is None or run.passed or (loop.breaches and not failed_proof):
        left = marked_up(head(" ".join(loop.breaches), 600))
        return post("something is left", "something is left. ", *left.spans)
    where = " on a fresh checkout" if failed_proof else ""
    output: Iterable[Part] = output_of(run.output, f"{loop.id}-check.txt")
    if run.failed:
        output = proof.failures(loop, run)
    return post("the check fails", command_of(run, loop), f" {run.result}{where}.", output=output)


def _cause(loop: Loop) -> Iterator[Part]:
    match loop.state:
        case Stopped(by=by) if by != ShipTarget.forge and not loop.traits.is_proposed:
            yield Line("Stopped by ", Person(by), ". Nothing of it is still running.")
        case Exhausted(limit="cost" | "ticks") if not (
            decisions(loop) or loop[ShippingState].is_merged
        ):
            yield Line(
                "It has reached the ceiling under [limits] in config.toml. Raise that to go on."
            )
        case Failed(cause=cause, detail=detail, output=output):
            yield marked_up(head(detail, 1_500))
            yield from output_of(output, f"{loop.id}-failure.txt")
            if cause in ("setup", "check", "metric") and not loop.traits.is_proposed:
                yield Aside(
                    ("Resume keeps this check and any --setup. To change those, start a new loop.",)
                )
    end = loop.last_tick.end if loop.last_tick else None
    if isinstance(loop.state, Exhausted) and isinstance(end, Crashed):
        yield Line(f"⚠️ The agent's last run failed. {head(end.detail, 300)}")
    run = loop.proof.run if loop.proof else None
    if isinstance(loop.state, Exhausted) and run and not run.passed and plan.has_all_steps(loop):
        yield Line(
            "Every step passes, but it is not done: ", command_of(run, loop), f" {run.result}."
        )
    yield from approval.what_is_approved(loop)
    if unread := len(loop.unread):
        how = "bring the plan back" if loop[AssistantState].proposal else "resume"
        later = f" yet, and will if you {how}" * (not loop[ShippingState].is_merged)
        yield Line(f"The agent has not read {count(unread, 'message')}{later}.")
    for breach in loop.breaches[:3]:
        yield marked_up(head(breach, 600))
    for reason in loop.checkpoint.left_out[:3] if loop.checkpoint else ():
        yield Line(f"Not committed: {head(reason, 300)}.")


def _result(loop: Loop) -> Iterator[Part]:
    delivery = loop.delivery
    if delivery is None or loop.checkpoint is None:
        return
    commit, stat = Code(delivery.commit[:10]), f" · {loop.checkpoint.stat}"
    if delivery.form == "files":
        yield Line("\n", Strong("Result"), "  commit ", commit, stat)
    else:
        yield Line("\n", Strong("Branch"), "  ", Code(delivery.branch), " at ", commit, stat)
    deleted = loop.checkpoint.deleted_paths
    if paths := [one + " (deleted)" * (one in deleted) for one in loop.checkpoint.first_paths]:
        more = loop.checkpoint.stat.files - len(paths)
        yield Line(
            Strong("Files"), "  ", head(", ".join(paths), 600), f" and {more:,} more" * (more > 0)
        )
    if delivery.form == "bundle" and delivery.place:
        fetch = f"git fetch {Path(delivery.place).name} {delivery.branch}:{delivery.branch}"
        yield Line("To get it from the bundle: ", Code(fetch))
    is_to_be_merged = isinstance(loop.state, Done) and loop.has_a_change and not loop.parent
    is_in_place = delivery.form == "branch" and not (delivery.remark or loop.traits.is_published)
    if is_to_be_merged and is_in_place:
        # The branch moves if the loop goes on or back, and this post stays.
        yield Line("To take it, in the project's folder: ", Code(f"git merge {commit.text}"))
    if branch := branch_underneath(loop):
        yield Line("It is on top of ", Code(branch), ", whose work a merge also brings.")
        yield from assistant.failures_underneath(loop)
    if delivery.place:
        yield Aside((f"On Treadle's machine: {delivery.place}",))
    if delivery.remark:
        yield Line(head(delivery.remark, 1_000))


def _ignored_files(loop: Loop) -> Iterator[Part]:
    if (ignored := loop.ignored) and ignored.names:
        names = head(", ".join(ignored.names), 500)
        has_a_submodule = any("submodule" in why for why in loop.workpiece.left_out)
        yield Line(Strong("Not committed"), f"  {'git ignores ' * (not has_a_submodule)}{names}")
        yield Aside((f"Kept on Treadle's machine: {ignored.place}",))
    if ignored and ignored.without_a_copy:
        names = head(", ".join(ignored.without_a_copy), 500)
        yield Line(Strong("Not committed, and not copied"), f"  {names}")
        yield Aside(
            ("That is only in the loop's checkout on Treadle's machine, unless it was pruned.",)
        )


NOTICES.update(
    rest=report, reminder=_reminder, false_claim=_false_claim, outputs=_outputs, unhalted=_unhalted
)
