import asyncio
import os
import pty
import signal
import stat
import subprocess
import tomllib

import pytest
from dotenv import dotenv_values

from tests.harness.repo import Repo
from tests.harness.waiting import until
from tests.harness.world import HAS_NAMESPACES
from treadle_bot.slack.manifest import CREATE_APP_LINK

BOT, APP = "xoxb-1-1-madeupforatest", "xapp-1-A1-1-madeupforatest"
KEY, OAUTH = "sk-ant-api03-made-up-for-a-test", "sk-ant-oat01-made-up-for-a-test"


@pytest.fixture
def shop(world):
    return Repo(world.root / "shop", {"src/app.txt": "broken\n"}).path


async def init(world, *answers):
    process = world.spawn("init", stdin=subprocess.PIPE, stderr=subprocess.STDOUT)
    typed = "".join(f"{answer}\n" for answer in answers)
    said, _ = await asyncio.to_thread(process.communicate, typed)
    return process.returncode, said


def config(world):
    return tomllib.loads((world.home / "config.toml").read_text())


async def test_a_first_run_writes_private_files_and_names_the_next_commands(world, shop):
    status, said = await init(world, BOT, APP, KEY, "U0123", "shop/src", "pytest -q")

    assert status == 0
    assert dotenv_values(world.home / ".env") == {
        "SLACK_BOT_TOKEN": BOT,
        "SLACK_APP_TOKEN": APP,
        "ANTHROPIC_API_KEY": KEY,
    }
    assert config(world) == {
        "operators": ["U0123"],
        "projects": {"shop": {"repo": str(shop), "check": "pytest -q"}},
        **({} if HAS_NAMESPACES else {"sandbox": "files"}),
    }
    files = {path.name: path.stat().st_mode for path in world.home.iterdir() if path.is_file()}
    assert files == dict.fromkeys([".env", "config.toml"], stat.S_IFREG | 0o600)
    assert all(text in said for text in (CREATE_APP_LINK, "treadle doctor", "treadle serve"))


async def test_a_second_run_changes_only_what_was_answered(world, shop):
    toml = (
        f'# Ours\nOperators = ["U01"]  # on call\n\n[projects.web]\nrepo = "{shop}"\ncheck = "a"\n'
    )
    toml += "\n[limits]\n# A small machine\nmax_running = 1\n"
    dotenv = f"# Rotated in May\nexport SLACK_BOT_TOKEN='{BOT}0'\n\nOTHER=\"a b\""
    (world.home / "config.toml").write_text(toml)
    (world.home / ".env").write_text(dotenv)

    _, untouched = await init(world, "", "", "", "", "", "")
    await init(world, BOT, APP, "", "u02", "", "b")

    assert "Nothing changed" in untouched
    expected = toml.replace('"U01"', '"U01", "U02"').replace('"a"', '"b"')
    assert (world.home / "config.toml").read_text() == expected
    assert (world.home / ".env").read_text() == (
        f'# Rotated in May\nSLACK_BOT_TOKEN={BOT}\n\nOTHER="a b"\nSLACK_APP_TOKEN={APP}\n'
    )


async def test_an_operator_added_later_stays_outside_the_tables(world, shop):
    await init(world, "", "", "", "", shop, "true")
    await init(world, "", "", "", "U0123", "git@example.invalid:team/shop.git", "make")

    assert config(world)["operators"] == ["U0123"]
    assert config(world)["projects"] == {
        "shop": {"repo": str(shop), "check": "true"},
        "shop-2": {"repo": "git@example.invalid:team/shop.git", "check": "make"},
    }


async def test_a_project_added_among_dotted_keys_leaves_them_their_meaning(world, shop):
    (world.home / "config.toml").write_text('projects.old.repo = "/old"\nsandbox = true')

    await init(world, "", "", "", "U0123", shop, "true")

    assert config(world) == {
        "projects": {"old": {"repo": "/old"}, "shop": {"repo": str(shop), "check": "true"}},
        "sandbox": True,
        "operators": ["U0123"],
    }


async def test_a_bad_answer_is_asked_again_with_its_cause(world, shop):
    Repo(world.root / "empty")
    status, said = await init(
        world,
        *(APP, "xoxb-1 2", f'SLACK_BOT_TOKEN="{BOT}"'),
        "",
        *("password", "ANTHROPIC_AUTH_TOKEN=for-a-gateway"),
        *("@walrus", "U0123"),
        *("nowhere", "empty", shop),
        *("echo 'open", "true"),
    )

    assert status == 0
    causes = ("starts with xoxb-", "a space", "sk-ant-.", "member id", "no folder", "no commit")
    assert all(cause in said for cause in (*causes, "no closing quotation"))
    assert APP not in said
    assert dotenv_values(world.home / ".env") == {
        "SLACK_BOT_TOKEN": BOT,
        "ANTHROPIC_AUTH_TOKEN": "for-a-gateway",
    }
    assert config(world)["projects"]["shop"]["check"] == "true"


async def test_input_that_ends_on_a_bad_answer_writes_nothing(world):
    status, said = await init(world, BOT, "wrong")

    assert status == 2
    assert "Nothing was written" in said
    assert not (world.home / ".env").exists()


async def test_a_new_kind_of_credential_is_the_one_that_gets_used(world):
    (world.home / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n")

    await init(world, "", "", "ANTHROPIC_AUTH_TOKEN=a-gateways-token")

    assert dotenv_values(world.home / ".env") == {"ANTHROPIC_AUTH_TOKEN": "a-gateways-token"}
    assert f"# ANTHROPIC_API_KEY={KEY}" in (world.home / ".env").read_text()


async def test_a_subscriptions_token_is_not_taken(world):
    _, said = await init(world, "", "", OAUTH, KEY)

    assert "terms do not allow" in said
    assert dotenv_values(world.home / ".env") == {"ANTHROPIC_API_KEY": KEY}


async def test_a_broken_configuration_is_named_before_any_question(world):
    (world.home / "config.toml").write_text("operators = [")

    status, said = await init(world, BOT)

    assert status == 2
    assert "not valid TOML" in said
    assert "Bot token" not in said


async def test_a_terminal_shows_no_token_and_ctrl_c_writes_nothing(world):
    screen, inside = pty.openpty()
    os.set_blocking(screen, False)
    process = world.spawn(
        "init", stdin=inside, stdout=inside, stderr=inside, start_new_session=True
    )
    shown = bytearray()

    def shows(text):
        with open(screen, "rb", buffering=0, closefd=False) as file:
            shown.extend(file.read() or b"")
        return text in shown

    await until(lambda: shows(b"Bot token ("))
    os.write(screen, f"{BOT}\n".encode())
    await until(lambda: shows(b"App token ("))
    process.send_signal(signal.SIGINT)
    await until(lambda: shows(b"Nothing was written"))
    os.close(screen)
    os.close(inside)

    assert b"Taken as SLACK_BOT_TOKEN" in shown
    assert BOT.encode() not in shown
    assert not (world.home / ".env").exists()


@pytest.mark.parametrize(("answer", "check"), [("", "go test ./..."), ("none", None), ("a", "a")])
async def test_a_project_with_no_check_is_offered_one(world, answer, check):
    Repo(world.root / "shop", {"go.mod": ""})

    _, said = await init(world, "", "", "", "", "shop", answer)

    assert "go test ./..." in said
    assert config(world)["projects"]["shop"].get("check") == check
