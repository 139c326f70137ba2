"""Every verb: what it takes, and how help shows it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from treadle_core.features.shipping.options import DRAFT
from treadle_core.options import Option
from treadle_core.units import parse_count
from .learning_options import PROJECT, RULE_ACTIONS, RULE_OPTIONS
from .options import LOOP_OPTIONS, MAX_COST, MAX_TICKS, count_up_to

MAX_DIGEST_DAYS = 92


@dataclass(frozen=True)
class Verb:
    name: str
    takes: str
    summary: str
    options: tuple[Option, ...] = ()
    # For a verb whose first word picks an action: the usage and summary of each.
    actions: Mapping[str, str] = field(default_factory=dict)

    @property
    def action_names(self) -> list[str]:
        return [usage.split()[0] for usage in self.actions]

    @property
    def prints_json(self) -> bool:
        return self.name not in ("help", "serve", "demo", "init", "mcp", "worker")

    @property
    def usage(self) -> str:
        switches = [f"[{option.flag} {option.value}".strip() + "]" for option in self.options]
        shown = switches if len(switches) <= 2 else ["[options]"]
        return " ".join(filter(None, [self.name, self.takes, *shown]))


def _port(text: str) -> int:
    if not 0 < (port := parse_count(text)) < 1 << 16:
        raise ValueError("needs a port from 1 to 65535")
    return port


def _age(text: str) -> timedelta:
    if not (days := re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?) ?(?:d|days?)?", text.lower())):
        raise ValueError("needs a number of days, such as 7")
    return timedelta(days=float(days[1]))


_ROUTINE_ACTIONS = {
    "list": "Show each routine, its next run and its alarms",
    "run NAME": "Run it now, beside its schedule",
    "pause NAME": "Start nothing more. A loop under way goes on",
    "resume NAME": "Go on from its next time, with its alarms cleared",
    "example [NAME]": "Give an example's file, to save in the home's loops folder",
    "take KEY": "Start work that a routine has offered",
}
_HOST_ACTIONS = {
    "list": "Show the hosts that were allowed or declined, and those that set-up needs",
    "forget HOST": "Take one off that list",
}
_CHECK = Option("check", "CMD", "A command that must pass at the end")
_DAYS = Option("days", "N", "How far back (7)", count_up_to(MAX_DIGEST_DAYS))
_PORT = Option("port", "N", "The port to listen on", _port)
_NO_BROWSER = Option("no-browser", "", "Only print the page's link")
_SERVE_OPTIONS = (
    Option("local", "", "Use a local Slack with a web page, and no workspace"),
    Option("http", "", "Take signed HTTP requests instead of using Socket Mode"),
    Option("host", "ADDRESS", "The address for --http (127.0.0.1)"),
    _PORT,
    _NO_BROWSER,
    Option("monitor", "PORT", "Serve /healthz and /metrics on this port", _port),
    Option("monitor-host", "ADDRESS", "The address for --monitor (127.0.0.1)"),
    Option("webhook", "PORT", "Take GitHub's signed webhooks on this port", _port),
    Option("webhook-host", "ADDRESS", "The address for --webhook (127.0.0.1)"),
)
_PRUNE_OPTIONS = (
    Option("apply", "", "Delete. Without this, it only lists"),
    Option("older-than", "DAYS", "How long ago a loop must have ended (7)", _age),
)
_VERIFY_OPTIONS = (
    Option("base", "REF", "What it is compared with (where it left the default branch)"),
    *(option for option in LOOP_OPTIONS if option.name in ("project", "check", "setup")),
)
_DEMO_OPTIONS = (Option("once", "", "Play the story without pauses, and exit"), _PORT, _NO_BROWSER)
_DRAIN = Option("drain", "", "Have this home's worker, or NAME, finish its jobs and leave")
_LIVE = Option("live", "", "Also try each agent for a few cents, and a card in your Slack DM")
_WITH_SECRETS = Option("with-secrets", "", "Include .env")

_SHARED = (
    Verb(
        "ask", "TEXT", "Get an answer, or a plan to agree to. Plain words do this too", LOOP_OPTIONS
    ),
    Verb("start", "GOAL", "Start a loop at once", LOOP_OPTIONS),
    Verb("list", "", "Show the live loops", (Option("all", "", "Those that have ended too"),)),
    Verb("status", "ID", "Show one loop. The start of an id is enough"),
    Verb("log", "ID", "Show its ticks and what the agent printed"),
    Verb("diff", "ID", "Show its change"),
    Verb("notes", "ID", "Show its agent's notes, and what the last check printed"),
    Verb("stop", "ID", "End it now and keep the work", (Option("all", "", "Every live loop"),)),
    Verb("say", "ID TEXT", "Steer it, or answer its question"),
    Verb("pause", "ID", "Hold it after this tick"),
    Verb("resume", "ID", "Go on, also after an ending", (MAX_TICKS, MAX_COST)),
    Verb("approve", "ID [HOST]", "Start its plan, or accept what it waits for"),
    Verb("reject", "ID [WHY]", "Refuse what it waits for"),
    Verb("edit", "ID [GOAL]", "Change a plan that has not started", (_CHECK, MAX_TICKS, MAX_COST)),
    Verb("ship", "ID", "Push its change, and open a pull request", (DRAFT,)),
    Verb("rewind", "ID TICK", "Take its code and notes back to a tick"),
    Verb("fork", "ID [TICK]", "Start a new loop from a tick", (MAX_TICKS, MAX_COST)),
    Verb(
        "rules",
        "ACTION [TEXT]",
        "See and change what a project has learned",
        RULE_OPTIONS,
        RULE_ACTIONS,
    ),
    Verb(
        "hosts",
        "[ACTION] [HOST]",
        "See and forget the hosts that loops have added",
        (PROJECT,),
        _HOST_ACTIONS,
    ),
    Verb(
        "routines",
        "ACTION [NAME]",
        "See, run and pause the loops that start by themselves",
        actions=_ROUTINE_ACTIONS,
    ),
    Verb("digest", "", "Report on all loops: results, spend and alarms", (_DAYS,)),
    Verb("halt", "", "Interrupt and hold all loops and routines, and refuse new ones"),
    Verb("unhalt", "", "Let them go on"),
    Verb("trust", "CHANNEL", "Let Treadle post in a channel that another organisation shares"),
    Verb("help", "[VERB]", "Show this, or one verb's options"),
)
_TERMINAL_ONLY = (
    Verb("run", "GOAL", "Start a loop and watch it. Ctrl-C stops it", LOOP_OPTIONS),
    Verb("watch", "ID", "Follow a loop, and drive it if no server does"),
    Verb("verify", "HEAD", "Judge a branch, commit or pull request by the proof", _VERIFY_OPTIONS),
    Verb("mcp", "", "Let another agent start and follow loops, over MCP"),
    Verb("serve", "", "Run all loops, and connect to Slack", _SERVE_OPTIONS),
    Verb(
        "worker",
        "[NAME]",
        "Run loops for a Postgres database that several machines share",
        (_DRAIN,),
    ),
    Verb("migrate", "", "Move this home's SQLite database into Postgres"),
    Verb("init", "", "Set up Slack, the model, an operator and a project"),
    Verb("doctor", "", "Check the installation, and name each fix", (_LIVE,)),
    Verb("prune", "", "List old workspaces, and delete what is safe to", _PRUNE_OPTIONS),
    Verb(
        "backup", "[FILE]", "Write one archive of all loops, also while they run", (_WITH_SECRETS,)
    ),
    Verb("demo", "", "Show a loop on a scripted model. Needs no account", _DEMO_OPTIONS),
)
CHAT_VERBS = {verb.name: verb for verb in _SHARED}
VERBS = CHAT_VERBS | {verb.name: verb for verb in _TERMINAL_ONLY}
