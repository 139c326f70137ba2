"""What a project's loops teach Treadle about hosts, beyond those in its configuration."""

from typing import Literal

from treadle_core.frozen import Frozen
from .events import Approve, Event, Finished, Reject
from .model import Loop
from .outcomes import Prepared
from .states import RefusedHosts, Waiting

HostStatus = Literal["allowed", "for_setup", "declined"]


class KnownHosts(Frozen):
    allowed: tuple[str, ...] = ()
    # Set-up needed these on a base, so later set-ups may reach them.
    for_setup: tuple[str, ...] = ()
    # An operator chose to go without these, and is not asked again.
    declined: tuple[str, ...] = ()


def hosts_settled(loop: Loop, event: Event) -> dict[str, HostStatus]:
    """By an event that the rules have taken."""
    match loop.state, event:
        case _, Finished(outcome=Prepared(setup_hosts=hosts)):
            return dict.fromkeys(hosts, "for_setup")
        case Waiting(reason=RefusedHosts(obstacle=obstacle)), Approve(host=host):
            return dict.fromkeys([host] if host else obstacle.hosts, "allowed")
        case Waiting(reason=RefusedHosts(obstacle=obstacle)), Reject():
            return dict.fromkeys(obstacle.hosts, "declined")
        case _:
            return {}
