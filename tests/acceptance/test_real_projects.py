"""Public libraries, broken in two places and repaired from Slack by the real Claude Code program.

Only the model is scripted. The projects have no configuration but their path, and their toolchains
are the ones on the developer's PATH, wherever those are installed.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.harness import downloads
from tests.harness.downloads import UV, run
from tests.harness.programs import need
from tests.harness.repo import Repo
from tests.harness.waiting import until
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash, by_tick

PYTEST = "8.3.5"
# Set-up downloads a project's dependencies twice: for the agent, and for the proof.
PATIENCE_S = 200


class Fault(NamedTuple):
    file: str
    right: str
    wrong: str


INFLECTION_FAULTS = (
    Fault("inflection/__init__.py", "number % 100 in (11, 12, 13)", "number % 100 in (11, 12)"),
    Fault("inflection/__init__.py", "word.replace('_', '-')", "word.replace('_', '-', 1)"),
)
MINIMIST_FAULTS = (
    Fault("index.js", "setArg(key, false, arg);", "setArg(key, 'no', arg);"),
    Fault("index.js", "if (opts.stopEarly) {", "if (opts.stopLate) {"),
)


@pytest.fixture(scope="module")
def inflection(tmp_path_factory):
    return downloads.python_source("inflection", "0.5.1", tmp_path_factory.mktemp("source"))


@pytest.fixture
async def repair(world, workspace):
    """Breaks the library in a folder, has it repaired, and returns a fresh clone of the branch."""
    world.env |= {"PATH": downloads.users_path(), **downloads.certificates()}

    async def repair(folder, faults, check, trend):
        repo = Repo(folder, {})
        published = repo.git("rev-parse", "HEAD^{tree}")
        broken = _break(repo, faults)
        world.configure(projects={"library": {"repo": str(folder)}})
        async with ScriptedModel(by_tick(_ticks(faults, check))) as model:
            world.use_model(model)
            async with workspace.serving():
                loop = await workspace.start(f'make the tests pass --check "{check}"')
                await until(lambda: _is_at_rest(world, loop), within=PATIENCE_S, every=0.2)
                loop = await workspace.settled(loop)

        assert loop.is_verified, loop.state
        assert loop.spec.sandboxed
        assert repo.git("rev-parse", f"{loop.branch}^{{tree}}") == published
        assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--short")) == (broken, "")
        _assert_told(workspace, loop, repo.git("rev-parse", loop.branch), trend)
        repo.git("clone", "--branch", loop.branch, ".", str(world.root / "clone"))
        return Repaired(world.root / "clone", _tool_output(model))

    return repair


class Repaired(NamedTuple):
    clone: Path
    # What the agent's last command printed in the sandbox.
    agent_saw: str


def with_requirements(folder):
    (folder / "requirements.txt").write_text(f"pytest=={PYTEST}\n")


def with_only_tox(folder):
    (folder / "tox.ini").write_text(f"[testenv]\ndeps = pytest=={PYTEST}\n")


def with_uv_lock(folder):
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "inflection"\nversion = "0.5.1"\nrequires-python = ">=3.9"\n'
        f'[dependency-groups]\ndev = ["pytest=={PYTEST}"]\n'
    )
    run(UV, "lock", "--python", sys.executable, cwd=folder)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("declare_dependencies", [with_requirements, with_only_tox, with_uv_lock])
async def test_a_python_library_is_repaired(world, repair, inflection, declare_dependencies):
    folder = shutil.copytree(inflection, world.root / "library")
    declare_dependencies(folder)

    repaired = await repair(folder, INFLECTION_FAULTS, "python -m pytest", trend="9 → 1 → 0")

    # This version is there only if set-up installed it.
    assert f"pytest-{PYTEST}" in repaired.agent_saw
    suite = run(sys.executable, "-m", "pytest", cwd=repaired.clone, env=world.env)
    assert "455 passed" in suite
    assert "455 passed" in repaired.agent_saw


async def test_a_node_library_is_repaired(world, repair):
    need("npm")
    folder = downloads.node_source("minimist", "1.2.8", world.root)
    # Its linter, coverage and release tools would take minutes to install.
    package = json.loads((folder / "package.json").read_text())
    package |= {"devDependencies": {"tape": "5.6.3"}, "scripts": {"test": "tape test/*.js"}}
    (folder / "package.json").write_text(json.dumps(package, indent=2))

    repaired = await repair(folder, MINIMIST_FAULTS, "npm test", trend="3 → 1 → 0")

    run("npm", "install", "--no-audit", "--prefer-offline", cwd=repaired.clone)
    assert "# pass  153" in run("npm", "test", cwd=repaired.clone, env=world.env)
    assert "# pass  153" in repaired.agent_saw


def _break(repo, faults):
    for file, right, wrong in faults:
        text = (repo.path / file).read_text()
        assert text.count(right) == 1
        repo.write({file: text.replace(right, wrong)})
    return repo.commit({})


def _ticks(faults, check):
    """One fault a tick. The agent says done after each, which is false the first time."""
    return [
        (
            Reply("Reading the source.", "Read", {"file_path": file}),
            Reply("", "Edit", {"file_path": file, "old_string": wrong, "new_string": right}),
            bash(
                'sed -i "s/^status: .*/status: done/" "$TREADLE_STATE_FILE"; '
                f'echo "Mended fault {number}." >> "$TREADLE_STATE_FILE"'
            ),
            bash(check),
        )
        for number, (file, right, wrong) in enumerate(faults, start=1)
    ]


def _is_at_rest(world, loop):
    return world.engine.find(loop.id).state.kind not in ("queued", "running")


def _tool_output(model):
    turns = [asked for asked in model.requests if not asked.is_a_review][-1].body["messages"]
    blocks = [b for turn in turns if isinstance(turn["content"], list) for b in turn["content"]]
    return str([block for block in blocks if block["type"] == "tool_result"][-1]["content"])


def _assert_told(chat, loop, commit, trend):
    [card] = chat.slack.messages()
    for fact in ("Done · verified", f"failing tests {trend}", "2 of 20", loop.branch):
        assert fact in card.shown
    assert "$0.00" not in card.shown
    assert card.reactions == ["white_check_mark"]
    assert "stop" not in card.buttons

    false_claim, ending = [post for post in chat.posts(loop) if not post.files]
    assert "the agent said done after tick 1" in false_claim.shown
    assert (false_claim.pings, ending.pings) == ([], [chat.slack.operator])
    proof = f"{loop.spec.check} passed on a fresh checkout"
    for fact in (loop.branch, commit[:10], "1 file changed, +2 −2", proof, "Mended fault 2."):
        assert fact in ending.shown
