import asyncio
import json

import pytest

from tests.harness.processes import identity, is_alive
from tests.harness.slack import DrivenSlack
from tests.harness.world import CHECK, HAS_NAMESPACES
from treadle_bot.cli.doctor_slack import examine_slack
from treadle_bot.slack import manifest
from treadle_core.admin.doctor.machine import examine_git, judge_free_space
from treadle_core.admin.doctor.run_checks import Doctor
from treadle_core.admin.doctor.sandbox import judge_abi

pytestmark = pytest.mark.slow


async def doctor(world):
    """The exit status, and the last finding of each check."""
    done = await world.cli("doctor", "--json")
    return done.returncode, {found["check"]: found for found in json.loads(done.stdout)["checks"]}


async def ask_slack(world, *, is_live=False):
    findings = examine_slack(Doctor(world.env).settings, has_config=True, is_live=is_live)
    return {found.check: found for found in await asyncio.to_thread(list, findings)}


def install(world, slack):
    world.configure(operators=[slack.operator])
    world.env |= {
        "SLACK_API_URL": slack.api_url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
    }


def program(world, name, script):
    path = world.root / "programs" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


async def test_a_sound_installation_passes_and_is_left_as_it_was(world, workspace):
    slack = workspace.slack
    install(world, slack)
    repo = world.project(
        setup="touch made", check=f"test -e made && {CHECK}", channels=[slack.general]
    )
    world.agent("fix")
    world.engine.store.database.close()
    before = set(world.home.rglob("*"))

    status, found = await doctor(world)

    assert status == 0
    passed = {check for check, finding in found.items() if finding["status"] == "ok"}
    assert passed >= {"configuration", "database", "git", "sandbox", "agent script", "project shop"}
    assert passed >= {
        "slack bot token",
        "slack scopes",
        "slack app token",
        f"channel {slack.general}",
    }
    assert "red" in found["project shop"]["detail"]
    assert set(world.home.rglob("*")) - set((world.home / "cache").rglob("*")) == {
        *before,
        world.home / "cache",
    }
    assert repo.git("status", "--porcelain") == ""
    assert world.runs() == []
    asked = {call.method for call in slack.calls}
    assert asked == {"auth.test", "apps.connections.open", "conversations.history"}


async def test_every_check_runs_with_a_broken_configuration_and_database(world):
    (world.home / "config.toml").write_text("opertors = []")
    (world.home / ".env").write_text("A=b\nnot a line\n")
    (world.home / ".env").chmod(0o644)
    (world.home / "treadle.db").write_text("not a database" * 100)

    done = await world.cli("doctor")
    (world.home / "treadle.db").unlink()

    assert done.returncode == 1
    for said in ("Did you mean “operators”?", "Line 2", "chmod 600", "Restore it from a backup"):
        assert said in done.stdout
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    for start in ("ok git", "skip slack Not set up"):
        assert any(line.startswith(start) for line in lines)
    # With no configuration, the sandbox is the default one.
    for start in ("ok sandbox", "ok agent claude claude 2.1."):
        assert any(line.startswith(start) for line in lines) or not HAS_NAMESPACES
    assert lines[-1].startswith("4 failures" if HAS_NAMESPACES else "5 failures")


async def test_each_project_that_cannot_start_is_named_with_its_fix(world):
    world.agent("fix")
    world.configure(limits={"check_timeout": "2s"})
    (world.root / "user/tool.conf").write_text("outside the sandbox")
    world.project(name="setup", setup=f"cat {world.root}/user/tool.conf", check="true")
    world.project(name="missing", check="no-such-runner")
    world.project(name="slow", check="sleep 600")
    world.project(name="untracked", check="./check.sh").write({"check.sh": "#!/bin/sh\n"})
    world.project(name="unchecked")
    world.configure(projects={"gone": {"repo": str(world.root / "gone")}})

    status, found = await doctor(world)

    assert status == 1
    for name, fix in {
        "setup": "projects.setup.setup",
        "missing": "projects.missing.setup",
        "slow": "limits.check_timeout",
        "untracked": "spelling",
        "gone": "repo",
    }.items():
        assert found[f"project {name}"]["status"] == "failed"
        assert fix in found[f"project {name}"]["fix"]
    assert "cat: " in found["project setup"]["output"]
    assert found["project unchecked"]["status"] == "warning"
    assert not any((world.home / "workspaces").iterdir())


async def test_ending_the_doctor_ends_the_check_that_it_runs(world):
    pid_file = world.traces / "check"
    world.project(
        check=f"echo {identity()} > {pid_file}.part; mv {pid_file}.part {pid_file}; sleep 600"
    )
    process = world.spawn("doctor")
    check = await world.signalled("check")

    process.terminate()
    await asyncio.to_thread(process.communicate)

    assert not is_alive(check)
    assert not any((world.home / "workspaces").iterdir())


async def test_the_probe_gets_out_when_the_sandbox_is_off(world):
    world.configure(sandbox=False)

    found = {f.check: f for f in await asyncio.to_thread(list, Doctor(world.env).installation())}

    assert found["sandbox"].status == "warning"
    assert "read and write" in found["sandbox"].detail


async def test_missing_scopes_and_channels_are_named(world):
    async with DrivenSlack([scope for scope in manifest.SCOPES if scope != "files:write"]) as slack:
        install(world, slack)
        public = slack.add_channel("open", bot_is_member=False)
        private = slack.add_channel("closed", private=True, bot_is_member=False)
        world.project(channels=[public, private])

        found = await ask_slack(world)

    assert found["slack scopes"].detail == "The app lacks files:write."
    assert found[f"channel {public}"].status == "warning"
    assert found[f"channel {private}"].status == "failed"
    assert "/invite" in found[f"channel {private}"].fix


@pytest.mark.parametrize(("wrong", "right"), [("bot", "app"), ("app", "bot")])
async def test_one_wrong_token_does_not_hide_the_other(world, workspace, wrong, right):
    install(world, workspace.slack)
    world.env[f"SLACK_{wrong.upper()}_TOKEN"] += "x"

    found = await ask_slack(world)

    assert "invalid_auth" in found[f"slack {wrong} token"].detail
    assert found[f"slack {right} token"].status == "ok"


async def test_half_a_slack_set_up_fails(world):
    world.env["SLACK_BOT_TOKEN"] = "xoxb-1-1-madeupforatest"

    found = await ask_slack(world)

    assert {finding.status for finding in found.values()} == {"failed"}
    assert "could not be asked" in found["slack bot token"].detail
    assert "not set" in found["slack app token"].detail
    assert "no operators" in found["slack operators"].detail


async def test_agents_need_a_credential_a_program_and_a_tested_version(world):
    newer = program(world, "claude", "echo '2.2.0 (Claude Code)'")
    unknown = program(world, "mine", f"touch {world.traces}/ran")
    commands = {"newer": newer, "mine": unknown, "absent": "no-such-agent"}
    world.configure(agents={name: {"command": [str(path)]} for name, path in commands.items()})

    found = {finding.check: finding for finding in Doctor(world.env).agents(is_live=False)}

    assert "ANTHROPIC_API_KEY" in found["agent claude"].fix
    assert found["agent newer"].fix == "Install claude 2.1."
    assert "agents.absent.command" in found["agent absent"].fix
    assert found["agent mine"].status == "ok"
    assert not (world.traces / "ran").exists()


@pytest.mark.parametrize(
    ("script", "said"), [("echo git version 2.25.1", "too old"), ("exit 1", "no working git")]
)
async def test_git_must_be_there_and_new_enough(world, script, said):
    world.env["PATH"] = str(program(world, "git", script).parent)

    (finding,) = examine_git(Doctor(world.env).settings)

    assert finding.status == "failed"
    assert said in finding.detail


def test_an_older_landlock_is_told_with_what_it_cannot_cover():
    assert judge_abi(9).status == "ok"
    assert "Docker" in judge_abi(8).detail
    assert "signal" not in judge_abi(6).detail
    assert "signal" in judge_abi(5).detail


def test_a_disk_warns_before_it_fails():
    statuses = [judge_free_space(free).status for free in (10**10, 10**9, 10**8)]
    assert statuses == ["ok", "warning", "failed"]


async def test_an_app_from_the_released_manifest_is_told_what_it_would_gain(world):
    async with DrivenSlack({*manifest.SCOPES} - {"channels:read", "groups:read"}) as slack:
        install(world, slack)

        found = (await ask_slack(world))["slack scopes"]

    assert (found.status, "channels:read" in found.detail) == ("warning", True)


@pytest.mark.parametrize("refused", [None, "blocks.validate", "chat.update"])
async def test_live_tries_the_cards_and_leaves_none_behind(world, workspace, refused):
    install(world, slack := workspace.slack)
    if refused:
        slack.faults.fail(refused, "invalid_blocks")

    found = await ask_slack(world, is_live=True)

    failed = [found[check].status == "failed" for check in ("slack cards", "slack post")]
    assert failed == [refused == "blocks.validate", refused == "chat.update"]
    assert "chat.delete" in {call.method for call in slack.calls}
    assert slack.messages(slack.dm(slack.operator)) == []
