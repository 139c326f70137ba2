"""Makes a loop's spec anew from each proposal, and tells the assistant of the conversation."""

import asyncio
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING

from treadle_core.config.settings import Settings
from treadle_core.engine.engine import Engine, created
from treadle_core.engine.hooks import Service
from treadle_core.engine.plan import plan, with_its_usual_tests
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.features.plan.state import PlanSpec, PlanState
from treadle_core.files import write_whole
from treadle_core.loop.events import Control, Event, Say
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import first_notes
from treadle_core.loop.transitions import next_step
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from treadle_core.text import head, named
from .conversation import around, described
from .job_input import AssistantInput
from .operator_edits import OPERATORS_OWN
from .rules import TRIED_OUT, with_answer, without_a_new_plan
from .state import Assist, AssistantSpec, AssistantState, AwaitingAgreement, Proposal, asked_of
from .typed_steps import typed_in, with_the_steps_in

if TYPE_CHECKING:
    from treadle_core.jobs.job_input import JobInput

_MOST_CHARACTERS = 30_000
_MOST_DIFFS = 3


class AssistantService(Service):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def on_create(self, store: Writer, loop: Loop) -> Loop:
        """Until there is a plan, it has only a question's money."""
        if (asked := asked_of(loop)) is None or loop.jobs:
            return loop
        usual = min(
            loop.budget.max_cost, self._engine.settings.last_good().config.defaults.ask_cost
        )
        limit = loop.budget.max_cost if "max_cost" in asked.options else usual
        own = loop.spec[PlanSpec].steps or typed_in(asked.text)
        loop = loop.having(loop[AssistantState].but(own_steps=own))
        return next_step(loop.but(budget=loop.budget.but(max_cost=limit)))

    def before_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> Loop:
        if asked_of(after) is None:
            agreed = after[AssistantState].but(agreed_at=store.now)
            return after.having(agreed) if asked_of(before) else after
        if before.waits_for(AwaitingAgreement) and after.baseline:
            after = after.having(after[AssistantState].but(has_been_shown=True))
        after = with_the_steps_in(event, before, after)
        old, new = before[AssistantState], after[AssistantState]
        if isinstance(event, Control) and old.proposal and new.proposal:
            gone = {x.name for x in old.proposal.steps} - {x.name for x in new.proposal.steps}
            new = new.but(removed_steps=(*old.removed_steps, *sorted(gone)))
        if isinstance(event, Say) and before.needs_a_person and not new.proposal:
            with suppress(Refused):
                names = [*self._engine.settings.last_good().config.projects, "none"]
                new = new.but(project=named(event.text.strip(" .`"), names, "project"))
        is_as_before = (old.project, old.proposal) == (new.project, new.proposal)
        if is_as_before and (new.proposal is None or asked_of(before) == asked_of(after)):
            return after
        if before.waits_for(AwaitingAgreement) or old.has_been_shown:
            project = before.spec.project
            new = new.but(earlier=old.proposal, earlier_project=project.name if project else "none")
        try:
            return self._planned_anew(store, after.having(new))
        except Refused as refusal:
            if isinstance(event, Control):
                raise
            after = after.but(**{name: getattr(before, name) for name in TRIED_OUT}).having(old)
            answer = f"{new.answer}\n\nThe assistant proposed what Treadle cannot take. {refusal}"
            return without_a_new_plan(with_answer(after, answer.strip()))

    def _planned_anew(self, store: Writer, loop: Loop) -> Loop:
        state, asked, old = loop[AssistantState], asked_of(loop), loop.spec
        assert asked
        proposal = state.proposal or Proposal(goal=asked.text)
        proposed = {
            key: one for key, one in proposal.model_dump(exclude={"dropped_files"}).items() if one
        }
        if state.proposal:
            proposed.setdefault("steps", ())
        settings = self._engine.settings.last_good()
        for key in proposed.keys() & {"max_ticks", "max_cost"}:
            proposed[key] = min(proposed[key], getattr(settings.config.limits, key))
        typed = {key: asked.options[key] for key in OPERATORS_OWN if key in asked.options}
        options = {**asked.options, **proposed, **typed}
        name = old.project.name if old.project else "none"
        if is_elsewhere := state.project not in (None, name):
            options |= {"project": state.project, "base": None}
        elif state.project or not ("project" in options or "folder" in options):
            options["project"] = name
        spec, budget = plan(Request.model_validate(options), settings, loop.origin.channel)
        has_a_drafted_check = bool(proposal.check and "check" not in typed)
        spec = spec if spec[PlanSpec].has_a_joined_check else with_its_usual_tests(spec)
        spec = spec.but(
            base=spec.base if is_elsewhere else old.base,
            quoted=old.quoted,
            files=old.files,
            is_drafted=state.proposal is not None,
            has_own_check=spec.has_own_check and not has_a_drafted_check,
        )
        limits = {"max_ticks": budget.max_ticks, "max_cost": budget.max_cost}
        loop = loop.but(
            spec=spec.having(AssistantSpec(asked=asked)),
            budget=loop.budget.but(**limits) if state.proposal else loop.budget,
            notes=first_notes(spec.goal),
            goes_anyway=has_a_drafted_check,
            baseline=None,
            checkpoint=None,
        )
        return created(store, loop.having(PlanState()))

    async def before_job(self, loop: Loop) -> None:
        if isinstance(loop.next_job, Assist):
            await asyncio.to_thread(self._attach_diffs, loop)

    def add_to_input(self, store: Reader, job_input: "JobInput", settings: Settings) -> "JobInput":
        loop, config = job_input.loop, settings.config
        if not isinstance(loop.next_job, Assist):
            return job_input
        lines = []
        for other in around(store, loop):
            diff = job_input.workspace.attachments / f"{other.id}.diff"
            lines += [*described(other), f"Its change is in {diff}." * diff.exists()]
        conversation = head(settings.mask("\n".join(lines)), _MOST_CHARACTERS)
        given = AssistantInput(projects=tuple(config.projects), conversation=conversation)
        if loop[AssistantState].proposal:
            ceiling = min(job_input.ceiling or Decimal("Infinity"), config.defaults.ask_cost)
            job_input = job_input.but(ceiling=ceiling)
        return job_input.having(given)

    def _attach_diffs(self, loop: Loop) -> None:
        with self._engine.store.read() as store:
            changed = [one for one in around(store, loop) if one.has_a_change and one.leaves_work]
        for other in changed[:_MOST_DIFFS]:
            with suppress(Refused):
                file = self._engine.workspace(loop.id).attachments / f"{other.id}.diff"
                write_whole(file, self._engine.files.diff(other))
