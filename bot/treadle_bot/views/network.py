"""What people are shown of the hosts that a sandbox was refused, or may reach."""

from collections.abc import Iterable, Iterator

from treadle_core.loop.hosts import KnownHosts
from treadle_core.loop.model import Loop
from treadle_core.loop.states import RefusedHosts, Waiting
from treadle_core.text import tail
from treadle_core.units import count
from .buttons import decide, stop_button
from .evidence import command_of, output_of
from .hooks import WaitView, describe_wait, needs_a_decision
from .parts import Aside, Code, Line, Part, Span, Strong, View, sentence

# This many refused hosts get a button each.
_BUTTONS = 3
_TITLES = {"allowed": "Allowed", "for_setup": "For set-up only", "declined": "Declined"}


def awaited_hosts(loop: Loop) -> tuple[str, ...]:
    reason = loop.state.reason if isinstance(loop.state, Waiting) else None
    return reason.obstacle.hosts if isinstance(reason, RefusedHosts) else ()


def listed(hosts: Iterable[str]) -> list[Span]:
    pairs: list[tuple[Span, Span]] = [(", ", Code(host)) for host in hosts]
    return [span for pair in pairs for span in pair][1:]


def refusals(loop: Loop) -> Iterator[Part]:
    if loop.refused_hosts:
        advice = " To allow one, add it to the project's hosts." if loop.spec.project else ""
        yield Line("The sandbox refused ", *listed(loop.refused_hosts), f".{advice}")


def known_hosts(known: KnownHosts) -> View:
    lines = [
        Line(Strong(title), "  ", *listed(hosts))
        for field, title in _TITLES.items()
        if (hosts := getattr(known, field))
    ]
    if not lines:
        return sentence("This project has no hosts beyond those in config.toml.")
    return View("The project's hosts", tuple(lines))


@describe_wait.register
def _(reason: RefusedHosts, loop: Loop) -> WaitView:
    run, hosts = reason.obstacle.run, reason.obstacle.hosts
    whose = "all loops of this project" if loop.spec.project else "this loop"
    refused = f" {run.result}, after the sandbox refused it "
    each = [decide(loop, f"Allow {tail(host, 60)}", "approve", host) for host in hosts[:_BUTTONS]]
    every = [decide(loop, f"Allow all {len(hosts)}", "approve")] if hosts[1:] else []
    return WaitView(
        needs_a_decision(f"the sandbox refused {count(len(hosts), 'host')}"),
        (
            Line(command_of(run, loop), refused, *listed(hosts), ". No money has been spent."),
            *output_of(run.output, f"{loop.id}-check.txt"),
            Aside((f"A host that you allow is open to {whose}, agents included.",)),
        ),
        (*each, *every, decide(loop, "Go without", "reject"), stop_button(loop)),
        "Type `approve` to allow that, `reject` to go without, or `stop`:",
    )
