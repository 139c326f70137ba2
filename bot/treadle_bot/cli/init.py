"""`treadle init`: asks for the settings, and writes `config.toml` and `.env`."""

import getpass
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from treadle_bot.commands.grammar import Command
from treadle_bot.slack.manifest import CREATE_APP_LINK
from treadle_bot.views.parts import Line, Strong, marked_up
from treadle_core.admin.init.config_draft import ConfigDraft
from treadle_core.admin.init.secrets_draft import MODEL_CREDENTIALS, SecretsDraft
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.sandbox.backends import BACKENDS
from .screen import Screen

Taken = TypeVar("Taken")
_BOT, _APP = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
_SLACK_STEPS = f"""\
Open this link, pick your workspace, and press Create:

{CREATE_APP_LINK}

Under Install App, install it to the workspace. That page then shows the bot token.
Under Basic Information → App-Level Tokens, generate one with the scope `connections:write`."""
_MODEL_STEPS = "An Anthropic API key, for Claude Code. Enter skips this if you use another agent."
_OPERATOR_STEPS = "Only operators can command Treadle. In Slack: your profile → ⋮ → Copy member ID."
_PROJECT_STEPS = (
    "A git repository for loops to work on, and a command that exits 0 when all is well."
)


class Prompter:
    """Asks questions, of a person at a terminal or of a pipe with one answer to a line."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._is_typed = sys.stdin.isatty()
        if self._is_typed:
            # Importing it is what gives `input` its line editing.
            with suppress(ImportError):
                import readline  # noqa: F401

    def begin(self, title: str, text: str) -> None:
        self._screen.out.print(self._screen.draw(Line("\n", Strong(title)), marked_up(text)))

    def say(self, text: str) -> None:
        self._screen.out.print(self._screen.draw(marked_up(text)))

    def ask(
        self, question: str, take: Callable[[str], Taken], *, now: str | None, hidden: bool = False
    ) -> Taken | None:
        """Asks until `take` accepts the answer. None if the question was skipped."""
        prompt = self._screen.mask(f"{question} [{now}]: " if now else f"{question}: ")
        answer = self._read(prompt, hidden=hidden)
        while answer:
            try:
                return take(answer)
            except Refused as refusal:
                self.say(f"  {refusal}")
            if (answer := self._read(prompt, hidden=hidden)) is None:
                raise Refused(
                    f"The input ended with no good answer to “{question}”. Nothing was written."
                )
        return None

    def _read(self, prompt: str, *, hidden: bool) -> str | None:
        """None at the end of the input."""
        if not self._is_typed:
            print(prompt, flush=True)
            line = sys.stdin.buffer.readline()
            return line.decode("utf-8-sig", errors="replace").strip() if line else None
        try:
            return (getpass.getpass if hidden else input)(prompt).strip()
        except EOFError:
            print()
            return None


def init(_command: Command, screen: Screen) -> int:
    try:
        settings = Settings.read(os.environ)
        settings.home.create()
        screen.mask = settings.mask
        _ask_and_save(Prompter(screen), settings)
    except OSError as error:
        raise Refused(f"Treadle cannot use its home folder: {error}. Set TREADLE_HOME.") from None
    return 0


def _ask_and_save(user: Prompter, settings: Settings) -> None:
    secrets, config = SecretsDraft(settings.home, os.environ), ConfigDraft(settings)
    user.say(f"Setting up Treadle in {settings.home.path}")
    user.say("Enter skips a question and keeps what is there. Tokens are not shown as you type.")
    try:
        _ask_for_secrets(user, secrets)
        user.begin("3. Operators", _OPERATOR_STEPS)
        user.ask("Member id to add", config.add_operators, now=", ".join(config.config.operators))
        _ask_for_project(user, config)
        _ask_about_sandbox(user, config)
    except KeyboardInterrupt:
        user.say("\nNothing was written.")
        raise
    written = [str(draft.path) for draft in (config, secrets) if draft.save()]
    user.say(f"\nWrote {' and '.join(written)}." if written else "\nNothing changed.")
    _name_next_commands(user, Settings.read(os.environ))


def _ask_for_secrets(user: Prompter, secrets: SecretsDraft) -> None:
    def ask(question: str, take: Callable[[str], str], *names: str) -> None:
        if name := user.ask(question, take, now=secrets.where_set(*names), hidden=True):
            user.say(f"  Taken as {name}.")
            for other in secrets.overriding(*names[: names.index(name) + 1]):
                user.say(f"  {other} is set in your environment, and wins until you unset it.")

    user.begin("1. The Slack app", _SLACK_STEPS)
    ask("Bot token (xoxb-…)", partial(secrets.set_slack_token, _BOT), _BOT)
    ask("App token (xapp-…)", partial(secrets.set_slack_token, _APP), _APP)
    user.begin("2. The model", _MODEL_STEPS)
    ask("API key (sk-ant-…)", secrets.set_model_credential, *MODEL_CREDENTIALS)
    for name in secrets.displaced:
        user.say(f"  {name} would win over it, so that line of .env becomes a comment.")


def _ask_for_project(user: Prompter, draft: ConfigDraft) -> None:
    user.begin("4. A project", _PROJECT_STEPS)
    first = next(iter(draft.config.projects), None)
    repo = draft.config.projects[first].repo if first else None
    if name := user.ask("Repository (path or URL)", draft.add_project, now=repo) or first:
        check = draft.config.projects[name].check
        if not check and (check := draft.suggested_check(name)):
            user.say(f"Its files suggest `{check}`. Enter takes that, and `none` goes without.")
            draft.set_check(name, check)
        user.ask(f"Check for {name}", partial(draft.set_check, name), now=check)


def _ask_about_sandbox(user: Prompter, draft: ConfigDraft) -> None:
    if draft.config.sandbox == "full" and (why_not := BACKENDS["full"].why_unavailable()):
        user.begin("5. The sandbox", why_not)
        user.ask('Set sandbox = "files" (yes or no)', draft.use_files_sandbox, now="no")


def _name_next_commands(user: Prompter, settings: Settings) -> None:
    project = next((f" --project {name}" for name in settings.config.projects), "")
    commands = {"treadle doctor": "checks all of this, and spends nothing"}
    if {_BOT, _APP} <= settings.env.keys():
        commands["treadle serve"] = "connects to Slack, where you type `/loop help`"
    else:
        commands["treadle serve --local"] = "serves a local stand-in for Slack"
    commands[f'treadle run "GOAL"{project}'] = "runs one loop in this terminal"
    width = max(map(len, commands))
    user.begin("Next", "\n".join(f"  `{name:{width}}`  {does}" for name, does in commands.items()))
