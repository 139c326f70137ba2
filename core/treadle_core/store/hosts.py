"""The hosts that each project's operators have decided on, or that its set-up has needed."""

from collections.abc import Mapping
from typing import get_args

from sqlalchemy import Connection, bindparam, delete, insert, select

from treadle_core.loop.hosts import HostStatus, KnownHosts
from .tables import hosts

_OF_A_PROJECT = (
    select(hosts.c.host, hosts.c.standing)
    .where(hosts.c.project == bindparam("project"))
    .order_by(hosts.c.host)
)


class Hosts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def of(self, project: str) -> KnownHosts:
        rows = self._connection.execute(_OF_A_PROJECT, {"project": project}).all()
        return KnownHosts(
            **{
                kind: tuple(host for host, own in rows if own == kind)
                for kind in get_args(HostStatus)
            }
        )

    def add(self, project: str, settled: Mapping[str, HostStatus]) -> None:
        known = self.of(project) if settled else KnownHosts()
        for host, standing in settled.items():
            if host not in getattr(known, standing):
                row = {"project": project, "host": host, "standing": standing}
                self._connection.execute(insert(hosts), row)

    def forget(self, project: str, host: str) -> bool:
        """False if it was not known."""
        rows = delete(hosts).where(hosts.c.project == project, hosts.c.host == host)
        return self._connection.execute(rows).rowcount > 0
