"""Runs the assistant in a checkout that is then thrown away, and takes its answer and its plan."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from treadle_core.agents.protocol import AgentRun, AgentTool
from treadle_core.agents.result_file import InvalidResultFile, read_answer
from treadle_core.errors import Refused
from treadle_core.features.plan.state import Step
from treadle_core.features.plan.steps import with_the_tests
from treadle_core.features.plan.task_lists import ticked_in
from treadle_core.jobs.consult_agent import consulting
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import JobHooks, PromptSection
from treadle_core.jobs.prepare import NO_REPOSITORY, copy_repository
from treadle_core.loop.evidence import Baseline
from treadle_core.loop.outcomes import Crashed, Outcome, Returned
from treadle_core.loop.states import Job
from treadle_core.sandbox.transcript import Transcript
from treadle_core.text import head
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.checkpoint_repo import Change
from treadle_core.workspace.git import GitError, printable
from treadle_core.workspace.ignored_files import kept_copies, without_a_copy
from treadle_core.workspace.layout import Workspace
from .drafted_tests import acceptance_tests
from .job_input import AssistantInput
from .prompts import ASSISTANT, for_the_assistant, what_was_asked
from .result_file import AssistantResult, Propose
from .revisions import without_spare_tests
from .state import Assist, AssistantState, Assisted, Proposal, asked_of

MAX_ANSWER_CHARACTERS = 30_000
_MOST_DROPPED_NAMED = 20


class AssistantJobs(JobHooks):
    def run(self, ctx: JobContext, job: Job) -> Outcome | None:
        if not isinstance(job, Assist):
            return None
        if ctx.loop.baseline is None:
            try:
                base, _ = copy_repository(ctx)
            except GitError as error:
                return NO_REPOSITORY.but(output=str(error))
            start = ctx.checkpoints.checkpoint(base, base)
            ctx.loop = ctx.loop.but(baseline=Baseline(start=start, check=None))
            ctx.loop = ctx.loop.but(checkpoint=with_the_tests(ctx, base))
        return _Run(ctx).carry_out()

    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        if text := what_was_asked(ctx.loop):
            yield PromptSection("background", "What was asked for", text)
            yield PromptSection("evidence", "What was asked for", text)


class _Run:
    def __init__(self, ctx: JobContext) -> None:
        self._ctx = ctx
        self._workspace = Workspace(ctx.workspace.proof.path)
        self._last_message: str | None = None
        self._proposed: Propose | None = None
        self._transcript: Transcript | None = None

    def carry_out(self) -> Assisted:
        ctx = self._ctx
        material, commit = for_the_assistant(ctx), ctx.loop.commit
        with consulting(
            ctx, ASSISTANT, material, commit=commit, needs_setup=False, equip=self._equip
        ) as (end, printed, file):
            read = tuple(message.number for message in ctx.loop.unread)
            assisted = Assisted(end=end, output=printed, messages_read=read)
            ctx.keep_outputs(self._workspace)
            try:
                return self._with_result(assisted, file)
            except (InvalidResultFile, Refused) as problem:
                return assisted.but(end=Crashed(detail=str(problem)))

    def _equip(self, agent_run: AgentRun) -> AgentRun:
        def propose(given: Propose) -> str:
            self._other_project(given.project)
            self._proposed = given
            return "It will be shown when you end your turn. Do not repeat it in your message."

        def note(message: str) -> None:
            self._last_message = message

        self._transcript = agent_run.transcript
        return replace(agent_run, tools=(AgentTool(Propose, propose),), on_message=note)

    def _with_result(self, assisted: Assisted, file: Path | None) -> Assisted:
        result = read_answer(file, AssistantResult, if_missing="{}") if file else AssistantResult()
        draft, answer = self._proposed or result.proposal, result.answer
        project = self._other_project(draft.project if draft else result.project)
        if answer is None and isinstance(assisted.end, Returned):
            # What a command prints beside a plan is only its log.
            answer = self._last_message or ("" if draft or project else self._printed(assisted))
        text = self._ctx.mask(answer or "").replace("\0", "").strip()
        if len(text) > (most := MAX_ANSWER_CHARACTERS):
            text = f"{head(text, most)}\n\nThe answer was cut at {most:,} characters."
        if result.project and not (text or draft or project):
            raise Refused(f"It only named “{result.project[:100]}”, and the project is settled.")
        if draft and draft.project and not project and self._is_another(draft.project):
            stays = (
                f"The project stays as it is. For “{draft.project[:100]}”, cancel and ask again."
            )
            text = f"{text}\n\n{stays}".strip()
        assisted = assisted.but(answer=text, project=project)
        if draft is None:
            return assisted
        if not (project or self._ctx.loop.spec.project or self._has_chosen_none):
            return assisted.but(choices=(*self._ctx.input[AssistantInput].projects[:20], "none"))
        proposal = self._without_ticked_steps(self._proposal(draft))
        if project and self._ctx.loop.spec.project and proposal.acceptance_tests:
            return self._without_its_tests(assisted, proposal)
        return assisted.but(proposal=proposal)

    def _without_ticked_steps(self, proposal: Proposal) -> Proposal:
        loop = self._ctx.loop
        ticked = {name for reply in loop.unread for name in ticked_in(reply.text)}
        # Options may follow a title on its line.
        removed = loop[AssistantState].removed_steps
        ticked |= {name for name in removed if any(one.startswith(name) for one in ticked)}
        steps = tuple(step for step in proposal.steps if step.name not in ticked)
        return without_spare_tests(proposal.but(steps=steps), proposal)

    def _without_its_tests(self, assisted: Assisted, proposal: Proposal) -> Assisted:
        """They were written in the wrong project. Once, the assistant may start again."""
        if self._ctx.loop[AssistantState].project is None:
            return assisted
        dropped = (*proposal.dropped_files, *(test.path for test in proposal.acceptance_tests))
        return assisted.but(proposal=proposal.but(acceptance_tests=(), dropped_files=dropped))

    def _printed(self, assisted: Assisted) -> str:
        """The outcome keeps only the end of it."""
        return (self._transcript and self._transcript.whole()) or assisted.output

    @property
    def _has_chosen_none(self) -> bool:
        loop, projects = self._ctx.loop, self._ctx.input[AssistantInput].projects
        asked = asked_of(loop)
        assert asked
        return not projects or "project" in asked.options or bool(loop[AssistantState].project)

    def _is_another(self, name: str) -> bool:
        own, projects = self._ctx.loop.spec.project, self._ctx.input[AssistantInput].projects
        return bool(projects) and name.lower() != (own.name.lower() if own else "none")

    def _other_project(self, name: str | None) -> str | None:
        """Raises `Refused` for one that there is not. An operator's choice stands."""
        asked, projects = asked_of(self._ctx.loop), self._ctx.input[AssistantInput].projects
        assert asked
        if not (name and self._is_another(name)) or "project" in asked.options:
            return None
        if found := [one for one in (*projects, "none") if one.lower() == name.lower()]:
            return found[0]
        raise Refused(f"It named the project “{name}”, which is not among {', '.join(projects)}.")

    def _proposal(self, draft: Propose) -> Proposal:
        steps = tuple(Step(title=step.title, check=step.check or None) for step in draft.steps)
        checks = " ".join(filter(None, [draft.check, *(step.check for step in steps)]))
        earlier = self._ctx.loop[AssistantState].proposal
        written, ignored = self._written()
        repo, base = self._ctx.checkpoints, self._ctx.loop.base
        tests = acceptance_tests(repo, base, written, ignored, checks)
        paths = {*(one.path for one in written), *without_a_copy(self._workspace)}
        dropped = paths - {test.path for test in tests}
        return Proposal(
            goal=draft.goal or self._ctx.loop.spec.goal,
            check=draft.check or None,
            steps=steps,
            acceptance_tests=tests,
            dropped_files=tuple(map(printable, sorted(dropped)[:_MOST_DROPPED_NAMED])),
            max_ticks=draft.max_ticks or (earlier.max_ticks if earlier else None),
            max_cost=draft.max_cost or (earlier.max_cost if earlier else None),
        )

    def _written(self) -> tuple[list[Change], list[str]]:
        """With the paths of those that git ignores."""
        loop, checkpoints = self._ctx.loop, self._ctx.checkpoints
        assert loop.checkpoint
        checkout = Checkout(checkpoints, self._workspace, self._ctx.input.secrets)
        commit = checkout.save(loop.base, loop.checkpoint, "Draft").commit
        copies = self._workspace.ignored_files
        ignored = {
            path: checkpoints.store((copies / path).read_bytes(), "100644")
            for path in kept_copies(self._workspace)
        }
        commit = checkpoints.commit_with(commit, ignored, "Draft") if ignored else commit
        return [*checkpoints.changes(loop.base, commit)], [*ignored]
