"""What a tick costs beyond the agent's own time."""

import time

from tests.benchmarks import pace, ralphify
from tests.benchmarks.figures import Figure, ratio
from tests.benchmarks.scratch import installation
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash
from treadle_core.agents.claude.launch_options import PROGRAM, TOOLS, WEB_TOOLS

_FILES = 100
_TOOLS = ",".join(TOOLS + WEB_TOOLS)
_OFFLINE = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
    *("DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"),
)


async def command_ticks(quick):
    """The agent is a shell script that notes the time and adds a line to one of 100 files.

    The figure is the median time between two of its starts. Treadle runs it sandboxed, under
    `treadle serve` with a card in the local Slack. A shell loop and ralphify run the same script,
    `git add -A`, `git commit` and the check, with no sandbox and git's default durability. The
    three take turns for several rounds.
    """
    ticks, rounds = (20, 1) if quick else (100, 3)
    async with installation() as (world, chat):
        program, starts = pace.instant_agent(world)
        runners = await _runners(chat, [str(program)], world.env)
        times = await pace.tick_times(runners, starts, ticks=ticks, rounds=rounds)
    return _figures("an instant command agent", "a bare shell loop", *times, most=12)


async def claude_ticks(quick):
    """As the row above, with the real Claude Code program on a scripted model that never pauses.

    In each tick the model has it add a line to a file with Bash, and then ends. The figure is the
    median time between the first requests of two ticks. The shell loop and ralphify run the same
    program as `claude -p`, with the same tools, straight against the model.
    """
    ticks, rounds = (5, 1) if quick else (20, 3)
    starts = []

    def script(asked):
        if asked.turn:
            return Reply("That is all.")
        starts.append(time.monotonic())
        return bash(f"echo {len(starts)} >> work.txt")

    async with ScriptedModel(script) as model, installation() as (world, chat):
        world.use_model(model)
        claude = [str(PROGRAM), "-p", "--permission-mode=dontAsk"]
        claude += [f"--tools={_TOOLS}", f"--allowedTools={_TOOLS}"]
        runners = await _runners(chat, claude, world.env | dict.fromkeys(_OFFLINE, "1"))
        times = await pace.tick_times(runners, starts.copy, ticks=ticks, rounds=rounds)
    return _figures("Claude Code on an instant model", "a bare `claude -p` loop", *times, most=1.4)


async def _runners(chat, agent, env):
    repo = chat.world.project(pace.source_files(_FILES - 1) | {"work.txt": ""})
    others = [pace.in_a_shell(repo, agent, env), pace.in_ralphify(repo, agent, env)]
    await chat.spawn_server()
    return [pace.in_treadle(chat), *others]


def _figures(agent, baseline, treadle, shell, ralph, *, most):
    return [
        Figure(
            f"Tick to tick with {agent}, beside {baseline}",
            ratio(treadle, shell),
            f"at most {most}×",
            treadle <= most * shell,
        ),
        Figure(f"… the same for {ralphify.NAME}", ratio(ralph, shell)),
    ]
