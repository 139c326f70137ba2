"""One of each kind of card and post, about a loop that does not exist."""

from datetime import UTC, datetime
from decimal import Decimal

from treadle_core.features.assistant.state import (
    Asked,
    Assist,
    AssistantSpec,
    AssistantState,
    AwaitingAgreement,
)
from treadle_core.features.plan.state import AcceptanceTest, PlanSpec, Step
from treadle_core.loop.budget import Budget
from treadle_core.loop.evidence import Baseline, Checkpoint, CheckRun, Delivery, Diffstat, Proof
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Notes
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.spec import Project, Spec
from treadle_core.loop.states import Done, Ending, Exhausted, Question, Running, Tick, Waiting
from treadle_core.origin import Origin
from .card import card
from .parts import View
from .reports import report


def samples() -> dict[str, View]:
    now, loop = datetime.now(UTC), sample_loop()
    asked = AssistantSpec(asked=Asked(text="A test", options={}, wants_a_plan=False))
    proposed = loop.but(spec=loop.spec.having(asked))
    answered = proposed.having(AssistantState(answer="**Yes**, in `cart.py`:\n```\nx = 1\n```"))
    failed = Failed(cause="setup", detail="Set-up `make` failed.", output="make: no rule")
    question = Question(text="Round up or down?", choices=("Up", "Down"))
    ended: dict[str, Ending] = {
        "result": Done(evidence="verified"),
        "failure": failed,
        "limit": Exhausted(limit="cost"),
    }
    return {
        "running card": card(loop.but(state=Running(job=Tick())), now),
        "finished card": card(loop.but(state=ended["result"]), now),
        "question's card": card(proposed.but(state=Running(job=Assist())), now),
        "answer": report(answered.but(state=Done(evidence="answered"))),
        "plan": report(proposed.but(state=Waiting(reason=AwaitingAgreement()), jobs=2)),
        "agent's question": report(loop.but(state=Waiting(reason=question))),
        **{name: report(loop.but(state=state)) for name, state in ended.items()},
    }


def sample_loop() -> Loop:
    now, commit = datetime.now(UTC), "0" * 40
    start = Checkpoint(commit=commit, tree=commit, stat=Diffstat(files=1, added=2))
    run = CheckRun(command="pytest -q", exit_code=0, output="1 passed")
    plan = PlanSpec(
        steps=(Step(title="Refunds work", check="pytest -q"), Step(title="They are documented")),
        acceptance_tests=(
            AcceptanceTest(path="test_refunds.py", mode="100644", text="assert True"),
        ),
    )
    goal = "A test by `treadle doctor`. It will be gone in a moment."
    return Loop(
        id="t0t0t0",
        origin=Origin(user="doctor", channel="D0"),
        spec=Spec(goal=goal, project=Project(name="shop", repo="/"), check=run.command).having(
            plan
        ),
        budget=Budget(max_ticks=20, max_cost=Decimal(5)),
        notes=Notes(text=""),
        created_at=now,
        since=now,
        baseline=Baseline(start=start, check=run),
        checkpoint=start,
        proof=Proof(commit=commit, run=run),
        delivery=Delivery(commit=commit, form="branch", branch="treadle/t0t0t0"),
    )
