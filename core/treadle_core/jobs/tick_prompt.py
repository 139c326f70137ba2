"""What the agent is told at the start of a tick."""

from collections.abc import Iterator

from treadle_core.agents.protocol import Prompt
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Crashed, Interrupted, OverLimit, TimedOut
from treadle_core.loop.transitions import over_limit
from treadle_core.text import head
from treadle_core.units import duration, usd
from .context import JobContext
from .hooks import JOB_HOOKS, sections_for
from .job_input import JobInput
from .markdown import fenced, quotation, report_of, section, template, tests_by_fate
from .messages import attached, mail_for_prompt
from .state_file import for_next_tick

MAX_INSTRUCTION_CHARACTERS = 40_000
_MOST_FILES_NAMED = 200
_HIDDEN_CHECK = (
    "The project has a second check that you cannot see, and your commit failed it. Solve the goal "
    "in general, and not only for the tests that you can see."
)
_STANDING, _CURRENT = (template(__package__, f"tick_{part}") for part in ("standing", "current"))


def instructions(ctx: JobContext) -> str:
    """What an agent in any role must follow."""
    loads_its_own = ctx.input.agent is not None and ctx.input.agent.is_claude_code
    of_the_repository = "" if loads_its_own else "".join(_of_the_repository(ctx))
    return of_the_repository + sections_for(ctx, "rules")


def _of_the_repository(ctx: JobContext) -> Iterator[str]:
    room, lines = MAX_INSTRUCTION_CHARACTERS, []
    for one in ctx.guidance.instructions:
        if not one.about and room > 0:
            yield section(f"The repository's {one.path}", head(one.text, room))
        room -= 0 if one.about else len(one.text)
        if one.about or room < 0:
            lines.append(f"- {', '.join(one.about) or 'All files (not whole above)'}: {one.path}")
    if lines := lines[:_MOST_FILES_NAMED]:
        how = f"Before you work on these files, read `git show {ctx.loop.base[:12]}:PATH`."
        yield section("Further instructions", "\n".join([how, "", *lines]))


def build_prompt(ctx: JobContext) -> Prompt:
    loop = ctx.loop
    standing = _STANDING.substitute(
        state_file=ctx.workspace.state_file,
        output_dir=ctx.workspace.output,
        proof=_how_done_is_proved(loop),
        surroundings=_surroundings(ctx.input),
        goal=loop.spec.goal,
        instructions=instructions(ctx),
        background="".join(_background(ctx)),
    )
    current = _CURRENT.substitute(
        tick=loop.budget.ticks + 1,
        max_ticks=loop.budget.max_ticks,
        money=usd(loop.budget.left),
        time=duration(loop.spec.tick_timeout),
        notes=fenced(for_next_tick(loop.notes)),
        sections="".join(_news(ctx)),
    )
    return Prompt(standing, current)


def _how_done_is_proved(loop: Loop) -> str:
    if told := next(filter(None, (hooks.how_done_is_proved(loop) for hooks in JOB_HOOKS)), None):
        return told
    if loop.spec.check is None:
        return "This loop has no check. The result is the files that you leave in this folder."
    return (
        f"Done is proved: Treadle runs `{loop.spec.check}` after each tick, and again on a fresh\n"
        "  checkout of the commit, where ignored files and anything outside the folder are gone."
    )


def _surroundings(job_input: JobInput) -> str:
    policy, hosts = job_input.policy, (*job_input.policy.hosts, *job_input.known_hosts.allowed)
    lines = []
    if policy.level == "full":
        reach = "package registries" if job_input.loop.spec.project else "public hosts"
        lines.append(f"The network reaches only {', '.join([reach, *hosts])}.")
    if policy.services:
        commands = ", ".join(f"`{command}`" for command in policy.services)
        lines.append(f"These services are started afresh for you and for each check: {commands}.")
    return "".join(f"\n- {line}" for line in lines)


def _background(ctx: JobContext) -> Iterator[str]:
    yield sections_for(ctx, "background")
    if subjects := "\n".join(ctx.loop.baseline.subjects if ctx.loop.baseline else ()):
        style = f"Write your `title:` in the style of these.\n\n{fenced(subjects)}"
        yield section("Recent commit subjects", style)
    if quoted := ctx.loop.spec.quoted:
        yield section("Quoted material", quotation(quoted))
    if files := ctx.loop.spec.files:
        yield section("Files that came with the goal", attached(files, ctx.workspace))


def _news(ctx: JobContext) -> Iterator[str]:
    loop = ctx.loop
    is_from_the_proof = loop.proof is not None and loop.proof.run == loop.check
    if loop.check and (loop.check.passed or not is_from_the_proof):
        yield section("The last check", report_of(loop.check))
    if loop.proof and loop.proof.hidden_check_passed is False:
        yield section("The hidden check failed", _HIDDEN_CHECK)
    yield sections_for(ctx, "news")
    if loop.proof and loop.proof.run and not loop.proof.run.passed:
        why = "Your commit failed on a fresh checkout, which has no file that git ignores."
        names = "\n".join(tests_by_fate(loop.proof.tests)) if loop.proof.tests else ""
        told = f"{why} {report_of(loop.proof.run)}\n\n{names and fenced(names)}"
        yield section("The proof failed", told)
    if remarks := list(_remarks(loop)):
        yield section("Since the last tick", "\n".join(f"- {remark}" for remark in remarks))
    if loop.messages:
        messages = mail_for_prompt(loop, ctx.workspace)
        yield section("What the operator has told you, oldest first", messages)


def _remarks(loop: Loop) -> Iterator[str]:
    match loop.last_tick.end if loop.last_tick else None:
        case TimedOut():
            yield "It ran out of time. Its work was kept. Take smaller steps, and take notes early."
        case Interrupted():
            yield "It was interrupted. Its work was kept, but may be ahead of the notes and check."
        case OverLimit(is_the_machines=True):
            yield "It was ended because the disk was nearly full. Delete any large files of yours."
        case OverLimit() as passed:
            yield f"It was killed for using {over_limit(passed).detail}. Clean up, and use less."
        case Crashed(detail=detail):
            yield f"It failed. {detail}"
    if loop.refused_hosts:
        yield (
            f"The sandbox refused connections to {', '.join(loop.refused_hosts)}. Only an operator "
            "can allow a host, so ask if the goal needs one."
        )
    if loop.rewound_to is not None:
        yield f"An operator took the code and the notes back to after tick {loop.rewound_to}."
    if loop.notes.status == "done" and not (loop.unread or loop.traits.is_measured):
        yield "You wrote `status: done`, but the loop goes on. Write it again once it is true."
    if loop.notes.question:
        yield f"You asked: {loop.notes.question}"
    if loop.notes.problem:
        yield f"The state file had a problem. {loop.notes.problem}"
    for reason in loop.checkpoint.left_out if loop.checkpoint else ():
        yield f"Not committed, and the loop cannot be done until you put it right: {reason}."
    for breach in loop.breaches:
        yield f"The loop cannot be done until you put this right: {breach}"
