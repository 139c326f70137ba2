"""The tools that every kind of job works with."""

import secrets
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from treadle_core.config.home import Home
from treadle_core.config.hosts import EVERY_PUBLIC_HOST, Host
from treadle_core.loop.race.field import root_id
from treadle_core.masking import Masker, real_secrets
from treadle_core.sandbox.backends import BACKENDS
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.cell import Cell
from treadle_core.sandbox.network.firewall import Firewall
from treadle_core.sandbox.registries.certificates import Certificates
from treadle_core.sandbox.registries.directory import Directory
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

    @cached_property
    def firewall(self) -> Firewall:
        policy, cache = self.order.policy, Home(self.order.home).cache
        certificates = Certificates(policy.packages, policy.env)
        return Firewall(
            registries=Directory(policy.packages, certificates, policy.toolchain_env, cache),
            is_open=not BACKENDS[policy.level].is_a_machine,
            hosts=tuple(map(Host.parse, (*policy.hosts, *self.order.known_hosts.allowed))),
            # With no project there is no code to keep in, and research needs the web.
            public_hosts=() if self.loop.spec.project else (Host(EVERY_PUBLIC_HOST),),
        )

    @property
    def refused_hosts(self) -> tuple[str, ...]:
        """An agent chooses these names, and a look-up has no letter case."""
        known = [secret.lower() for secret in real_secrets(self.order.secrets)]
        names = map(str, self.firewall.refused)
        return tuple(name for name in names if not any(secret in name for secret in known))

    def hidden_bench_at(self, site: Site) -> Bench:
        """Without the project's shared folders, where the code under test could leave a copy.

        What it is refused is told to nobody, since a name can carry a message.
        """
        grants, held_out = self.order.policy.grants, self.order.held_out
        readable = (*grants.read, *grants.write, *held_out.read)
        grants = grants._replace(read=readable, write=(), links=(*grants.links, *held_out.links))
        return self._bench(site, grants, replace(self.firewall, reached_openly={}, refused={}))

    def bench_at(self, site: Site) -> Bench:
        return self._bench(site, self.order.policy.grants, self.firewall)

    def close(self) -> None:
        for link in self._links:
            link.unlink(missing_ok=True)

    def _bench(self, site: Site, grants: Grants, firewall: Firewall) -> Bench:
        policy, baseline = self.order.policy, self.loop.baseline
        own = {
            "TREADLE_LOOP": root_id(self.loop.id),
            MARK: self._mark,
            "TMPDIR": self._tmpdir(site),
        }
        common = Cell(
            supervisor=self.supervisor,
            level=policy.level,
            cwd=Path("/"),
            env=policy.env | own,
            grants=grants,
            firewall=firewall,
            allowance=policy.allowance,
            footprint=self.workspace.path,
            tmp=site.tmp,
            services=policy.services,
        )
        return Bench(
            checkout=Checkout(self.vault, site, self.order.secrets),
            spec=self.loop.spec,
            branch=self.loop.branch,
            common=common,
            settings_files=policy.packages.files,
            setup_hosts=tuple(map(Host.parse, self.order.known_hosts.for_setup)),
            is_lenient=baseline is not None and baseline.is_lenient,
            begin=self.journal.begin,
            setup_limit=self.order.setup_limit,
            check_limit=self.order.check_limit,
        )

    def _tmpdir(self, site: Site) -> str:
        """Programs make Unix sockets in TMPDIR, and a socket's whole path must fit in 107 bytes."""
        if BACKENDS[self.order.policy.level].is_a_machine:
            return "/tmp"
        if len(bytes(site.tmp)) <= _LONGEST_TMPDIR:
            return str(site.tmp)
        self._links.append(link := Path("/tmp", f"treadle-{secrets.token_hex(8)}"))
        link.symlink_to(site.tmp)
        return str(link)
