"""What people are shown of the hosts that a sandbox was refused, or may reach."""

from collections.abc import Iterable, Iterator

from treadle_bot.views.parts import Code, Line, Part, Span, Strong, View, sentence
from treadle_core.loop.hosts import KnownHosts
from treadle_core.loop.model import Loop
from treadle_core.loop.states import RefusedHosts, Waiting

_STANDINGS = {"allowed": "Allowed", "for_setup": "For set-up only", "declined": "Declined"}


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
        for standing, title in _STANDINGS.items()
        if (hosts := getattr(known, standing))
    ]
    if not lines:
        return sentence("This project has no hosts beyond those in config.toml.")
    return View("The project's hosts", tuple(lines))
