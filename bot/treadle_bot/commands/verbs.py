"""Every verb, and what it takes."""

from treadle_bot.commands.learning_options import RULE_OPTIONS
from treadle_bot.commands.options import LOOP_OPTIONS, MAX_COST, MAX_TICKS
from treadle_bot.commands.terminal_verbs import TERMINAL_VERBS
from treadle_bot.commands.verb import Verb as Verb
from treadle_core.options import Option
from treadle_core.units import parse_count

ROUTINE_ACTIONS = {
    "list": "Show each routine, its next run and its alarms",
    "run NAME": "Run it now, beside its schedule",
    "pause NAME": "Start nothing more. A loop under way goes on",
    "resume NAME": "Go on from the next slot, and count its tripwires afresh",
    "example [NAME]": "Give an example's file, to save in the home's loops folder",
    "take KEY": "Start work that a routine has offered",
}
HOST_ACTIONS = {
    "list": "Show the hosts that were allowed or declined, and those that set-up needs",
    "forget HOST": "Take one off that list",
}
MAX_DIGEST_DAYS = 92
_PROJECT = Option("project", "NAME", "The project. By default, the one that a loop would get")


def _days(text: str) -> int:
    if (days := parse_count(text)) > MAX_DIGEST_DAYS:
        raise ValueError(f"needs a number up to {MAX_DIGEST_DAYS}")
    return days


_SHARED = (
    Verb("start", "GOAL", "Start a loop", LOOP_OPTIONS),
    Verb("list", "", "Show the live loops", (Option("all", "", "Those that have ended too"),)),
    Verb("status", "ID", "Show one loop. The start of an id is enough"),
    Verb("log", "ID", "Show its ticks and what the agent printed"),
    Verb("diff", "ID", "Show its change"),
    Verb("stop", "ID", "End it now and keep the work", (Option("all", "", "Every live loop"),)),
    Verb("say", "ID TEXT", "Steer it, or answer its question"),
    Verb("pause", "ID", "Hold it after this tick"),
    Verb("resume", "ID", "Go on, also after an ending", (MAX_TICKS, MAX_COST)),
    Verb("approve", "ID [HOST]", "Accept what it waits for"),
    Verb("reject", "ID [WHY]", "Refuse what it waits for"),
    Verb("rewind", "ID TICK", "Take its code and notes back to a tick"),
    Verb("fork", "ID [TICK]", "Start a new loop from a tick", (MAX_TICKS, MAX_COST)),
    Verb("rules", "ACTION [TEXT]", "See and change what a project has learned", RULE_OPTIONS),
    Verb("hosts", "[ACTION] [HOST]", "See and forget the hosts that loops have added", (_PROJECT,)),
    Verb("routines", "ACTION [NAME]", "See, run and pause the loops that start by themselves"),
    Verb("digest", "", "Report on the fleet", (Option("days", "N", "How far back (7)", _days),)),
    Verb("halt", "", "Interrupt and hold all loops and routines, and refuse new ones"),
    Verb("unhalt", "", "Let them go on"),
    Verb("help", "[VERB]", "Show this, or one verb's options"),
)
VERBS = {verb.name: verb for verb in (*_SHARED, *TERMINAL_VERBS)}
