"""The tools that every kind of job works with."""

import secrets
from functools import cached_property
from pathlib import Path

from treadle_core.loop.race.field import root_id
from treadle_core.masking import Masker
from treadle_core.sandbox.cell import Cell
from treadle_core.sandbox.landlock import Grants
from treadle_core.sandbox.policy import Policy
from treadle_core.sandbox.supervisor import MARK, Supervisor
from treadle_core.tick.folder import JobFolder
from treadle_core.tick.journal import Journal
from treadle_core.tick.order import Order
from treadle_core.workspace.bench import Bench
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.git import Git
from treadle_core.workspace.places import Site
from treadle_core.workspace.vault import Vault

_LONGEST_TMPDIR = 64


class Context:
    def __init__(self, order: Order, supervisor: Supervisor, mark: str) -> None:
        self.order = order
        self.loop = order.loop
        self.workspace = order.workspace
        self.supervisor = supervisor
        self.folder = JobFolder(self.workspace.job(self.loop.jobs))
        self.vault = Vault(self.workspace.vault, Git(order.git_env))
        self.mask = Masker(order.secrets)
        self.journal = Journal(self.folder, order, self.mask)
        self._mark = mark
        self._links: list[Path] = []

    @cached_property
    def bench(self) -> Bench:
        """The agent's own."""
        return self.bench_at(self.workspace)

    def hidden_bench_at(self, site: Site) -> Bench:
        """Without the project's shared folders, where the code under test could leave a copy."""
        policy = self.order.policy
        devices = tuple(path for path in policy.write if path.startswith("/dev/"))
        readable = (*policy.read, *policy.write, *self.order.hidden_read)
        return self.bench_at(site, policy.but(read=readable, write=devices))

    def bench_at(self, site: Site, policy: Policy | None = None) -> Bench:
        policy = policy or self.order.policy
        common = Cell(
            supervisor=self.supervisor,
            cwd=Path("/"),
            env={**policy.env, "TREADLE_LOOP": root_id(self.loop.id), MARK: self._mark},
            grants=Grants(policy.read, policy.write, policy.sockets) if policy.enforced else None,
        )
        return Bench(
            checkout=Checkout(self.vault, site),
            spec=self.loop.spec,
            branch=self.loop.branch,
            common=common,
            begin=self.journal.begin,
            setup_limit=self.order.setup_limit,
            check_limit=self.order.check_limit,
            shorten=self._shorten,
        )

    def close(self) -> None:
        for link in self._links:
            link.unlink(missing_ok=True)

    def _shorten(self, folder: Path) -> Path:
        """Programs make Unix sockets in TMPDIR, and a socket's whole path must fit in 107 bytes."""
        if len(bytes(folder)) <= _LONGEST_TMPDIR:
            return folder
        self._links.append(link := Path("/tmp", f"treadle-{secrets.token_hex(8)}"))
        link.symlink_to(folder)
        return link
