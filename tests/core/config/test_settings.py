import stat
from datetime import timedelta
from decimal import Decimal

import pytest

from treadle_core.config.home import Home
from treadle_core.config.settings import LiveSettings, Settings
from treadle_core.errors import Refused

CONFIG = """\
operators = ["U0123"]

[limits]
daily_cost = 12.5
check_timeout = "1h 30m"

[projects.shop]
repo = "/srv/shop"
check = "pytest -q"
"""


@pytest.fixture
def read(tmp_path):
    def read(config="", dotenv="", **environ):
        (tmp_path / "config.toml").write_bytes(config.encode())
        (tmp_path / ".env").write_bytes(dotenv.encode())
        return Settings.read({"TREADLE_HOME": str(tmp_path), **environ})

    return read


@pytest.mark.parametrize(
    "text",
    [
        CONFIG,
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        CONFIG.replace("daily_cost", "Daily-Cost").replace("limits", "LIMITS").replace("U0", "u0"),
        CONFIG.replace('"pytest -q"', "“pytest -q”").replace(" = ", "\u00a0= "),
        CONFIG.replace("pytest -q", "pytest\u00a0-q"),
        CONFIG.replace("12.5", '"$12.50"').replace("1h 30m", "90 minutes"),
    ],
)
def test_a_configuration_is_understood_as_people_save_it(read, text):
    config = read(text).config

    assert config.operators == ("U0123",)
    assert config.limits.daily_cost == Decimal("12.5")
    assert config.limits.check_timeout == timedelta(minutes=90)
    assert config.projects["shop"].check == "pytest -q"


def test_curly_quotes_inside_a_value_are_kept(read):
    config = read(CONFIG.replace("pytest -q", "grep “it’s” a")).config

    assert config.projects["shop"].check == "grep “it’s” a"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("operator = []", "no key “operator”. Did you mean “operators”?"),
        (CONFIG + "chek = 'x'", "projects.shop has no key “chek”. Did you mean “check”?"),
        ("[limit]", "Did you mean “limits”?"),
        ("operators = 'U0123'", "operators needs a list"),
        ("operators = ['@me']", "operators needs Slack ids"),
        ("sandbox = 'perhaps'", 'sandbox needs true, "files" or false'),
        ("projects = ['shop']", "projects needs to be a [table]"),
        ("limits.max_running = 0", "limits.max_running needs a whole number above 0"),
        ("limits.max_running = true", "limits.max_running needs a whole number"),
        ("limits.daily_cost = nan", "limits.daily_cost needs an amount of dollars"),
        ("limits.daily_cost = '1,5'", "limits.daily_cost needs an amount of dollars"),
        ("workers.lease = '2s'", "workers.lease is too short: 3s is the least"),
        ("limits.check_timeout = 600", "limits.check_timeout needs a time with a unit"),
        ("limits.check_timeout = '0.0000001s'", "limits.check_timeout needs a time"),
        ("[projects.shop]", "projects.shop.repo is missing"),
        ("projects.shop.repo = 'shop'", "needs a full path"),
        (CONFIG + "setup = ['uv', 'sync']", "projects.shop.setup needs text in quotes"),
        (CONFIG + "copy = ['../key']", "needs a path inside the repository"),
        (CONFIG + "env = ['SLACK_BOT_TOKEN']", "Treadle's own credential"),
        ("\n\nsandbox = ", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="nested"),
        pytest.param("#" * 2_000_000, "larger than 1 MB", id="huge"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_its_fix(read, text, message):
    with pytest.raises(Refused, match=r"config\.toml") as refusal:
        read(text)

    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ["config.toml", ".env"])
def test_a_file_that_cannot_be_read_is_refused(tmp_path, name):
    (tmp_path / name).write_text("# Saved by Notepad", "utf-16")
    with pytest.raises(Refused, match="as UTF-8"):
        Settings.read({"TREADLE_HOME": str(tmp_path)})

    (tmp_path / name).unlink()
    (tmp_path / name).mkdir()
    with pytest.raises(Refused, match=f"{name} cannot be read"):
        Settings.read({"TREADLE_HOME": str(tmp_path)})


@pytest.mark.parametrize("name", ["SLACK_BOT_TOKEN", "ANTHROPIC_BASE_URL"])
@pytest.mark.parametrize(
    "form", ["\ufeff{}=a$b\r\n", "export {} = 'a$b' # mine", "{}=“a$b”", "# note\n\n{}=a$b  \n"]
)
def test_dotenv_is_understood_as_people_save_it(read, name, form):
    assert read(dotenv=form.format(name)).env[name] == "a$b"
    assert read(dotenv=form.format(name.lower())).env[name] == "a$b"


@pytest.mark.parametrize("line", ["GITHUB_TOKEN: canary", "GITHUB_TOKEN='canary", "canary"])
def test_a_line_of_dotenv_that_cannot_be_read_is_refused_and_not_quoted(read, line):
    with pytest.raises(Refused, match=r"Line 3 of .*\.env") as refusal:
        read(dotenv=f"A=1\n\n{line}\n")

    assert "canary" not in str(refusal.value)


def test_the_process_wins_over_dotenv_and_empty_is_unset(read):
    env = read(dotenv="A=file\nB=file\nC=\nD=“”", A="process", B="").env

    assert [env.get(name) for name in "ABCD"] == ["process", "file", None, None]


def test_own_and_granted_secrets_are_masked_and_other_variables_are_not(read):
    dotenv = "GITHUB_TOKEN=first-value\nNPM_TOKEN=second-value\nREGISTRY=third-value"

    mask = read(CONFIG + "env = ['NPM_TOKEN', 'REGISTRY']", dotenv).mask

    assert mask("first-value second-value third-value") == "[secret] [secret] third-value"


def test_edits_take_effect_and_a_mistake_refuses_only_new_requests(tmp_path):
    live, config = LiveSettings({"TREADLE_HOME": str(tmp_path)}), tmp_path / "config.toml"
    assert live.strict().config.operators == ()

    for operator in ("U1", "U2"):
        (tmp_path / "draft").write_text(f"operators = ['{operator}']")
        (tmp_path / "draft").replace(config)
        assert live.strict().config.operators == (operator,)

    config.write_text("operators = [")
    with pytest.raises(Refused, match="not valid TOML"):
        live.strict()
    assert live.last_good().config.operators == ("U2",)

    config.unlink()
    (tmp_path / ".env").write_text("GITHUB_TOKEN=new")
    assert (live.strict().config.operators, live.strict().env["GITHUB_TOKEN"]) == ((), "new")


def test_the_home_folder_is_private(tmp_path):
    home = Home.find({"TREADLE_HOME": str(tmp_path / "data/treadle")})

    home.create()

    assert {stat.S_IMODE(path.stat().st_mode) for path in (home.path, home.workspaces)} == {0o700}
