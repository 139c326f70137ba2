"""The tools that every kind of job works with."""

import secrets
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from treadle_core.config.home import Home
from treadle_core.config.hosts import EVERY_PUBLIC_HOST, Host
from treadle_core.loop.evidence import Outputs
from treadle_core.loop.model import root_id
from treadle_core.masking import Masker, real_secrets
from treadle_core.sandbox.backends import BACKENDS
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.network.firewall import Firewall
from treadle_core.sandbox.network.registry_directory import Directory
from treadle_core.sandbox.registries.certificates import Certificates
from treadle_core.sandbox.registries.model import PackageSettings
from treadle_core.sandbox.sandboxed_runner import Sandbox
from treadle_core.sandbox.supervisor import JOB_TAG, Supervisor
from treadle_core.sandbox.transcript import Transcript
from treadle_core.workspace.agent_git_dir import IDENTITY
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, printable
from treadle_core.workspace.guidance import Guidance, guidance_of
from treadle_core.workspace.layout import CheckoutDirs, Workspace
from treadle_core.workspace.project_cache import ProjectCache
from .folder import JobFolder
from .job_input import JobInput
from .journal import Journal
from .outputs import keep_outputs

_LONGEST_TMPDIR = 64


class JobContext:
    def __init__(self, job_input: JobInput, supervisor: Supervisor, tag: str) -> None:
        self.input = job_input
        self.loop = job_input.loop
        self.workspace = job_input.workspace
        self.supervisor = supervisor
        self.folder = JobFolder(self.workspace.job(self.loop.jobs))
        self.checkpoints = CheckpointRepo(self.workspace.checkpoints, Git(job_input.git_env))
        self.home = Home(job_input.home)
        self.cache = ProjectCache.of(self.home, self.loop.spec.project, _what_is_granted(job_input))
        self.mask = Masker(job_input.secrets)
        self.journal = Journal(self.folder, job_input, self.mask)
        self.outputs: Outputs | None = None
        self._tag = tag
        self._links: list[Path] = []

    @cached_property
    def runner(self) -> CheckRunner:
        """The agent's own."""
        return self.runner_at(self.workspace)

    @cached_property
    def guidance(self) -> Guidance:
        loop = self.loop
        return guidance_of(self.checkpoints, loop.base, loop.spec.workdir, self.workspace.guidance)

    @cached_property
    def _packages(self) -> PackageSettings:
        """A token that the repository has committed cannot be kept from its programs."""
        packages, git = self.input.policy.packages, self.checkpoints.git
        base = self.loop.base if self.loop.baseline else "HEAD"
        for one in packages.with_path_tokens:
            commits = filter(None, map(self.checkpoints.resolve, (base, "refs/base")))
            if git.maybe("grep", "-q", "-F", "-f", "-", *commits, stdin=one.path_token) is not None:
                packages = packages.revealing(one)
        return packages

    @cached_property
    def firewall(self) -> Firewall:
        policy, cache = self.input.policy, self.home.cache
        certificates = Certificates(self._packages, policy.env)
        return Firewall(
            registries=Directory(self._packages, certificates, policy.toolchain_env, cache),
            is_open=not BACKENDS[policy.level].is_a_machine,
            hosts=tuple(map(Host.parse, (*policy.hosts, *self.input.known_hosts.allowed))),
            # With no project there is no code to keep in, and research needs the web.
            public_hosts=() if self.loop.spec.project else (Host(EVERY_PUBLIC_HOST),),
        )

    @property
    def refused_hosts(self) -> tuple[str, ...]:
        """An agent chooses these names, and a look-up has no letter case."""
        known = [secret.lower() for secret in real_secrets(self.input.secrets)]
        names = map(str, self.firewall.refused)
        return tuple(name for name in names if not any(secret in name for secret in known))

    def hidden_runner_at(self, dirs: CheckoutDirs) -> CheckRunner:
        """Without the project's shared folders, where the code under test could leave a copy.

        What it is refused is told to nobody, since a name can carry a message.
        """
        grants, held_out = self.input.policy.grants, self.input.held_out
        readable = (*grants.read, *grants.write, *held_out.read)
        grants = grants._replace(read=readable, write=(), links=(*grants.links, *held_out.links))
        return self._runner(dirs, grants, replace(self.firewall, reached_openly={}, refused={}))

    def runner_at(self, dirs: CheckoutDirs) -> CheckRunner:
        return self._runner(dirs, self.input.policy.grants, self.firewall)

    def side_runner(self, name: str) -> CheckRunner:
        """A further one for the proof. It keeps its own logs, since it may run beside another."""
        dirs = CheckoutDirs(self.workspace.proof.path / name)
        return replace(
            self.runner_at(dirs), begin=lambda stage: Transcript(dirs.path / stage, self.mask)
        )

    def keep_outputs(self, workspace: Workspace) -> None:
        self.outputs = keep_outputs(workspace.output, self.workspace.attachments, self.mask)

    def close(self) -> None:
        for link in self._links:
            link.unlink(missing_ok=True)

    def _runner(self, dirs: CheckoutDirs, grants: Grants, firewall: Firewall) -> CheckRunner:
        policy, baseline = self.input.policy, self.loop.baseline
        own = {
            "TREADLE_LOOP": root_id(self.loop.id),
            JOB_TAG: self._tag,
            "TMPDIR": self._tmpdir(dirs),
        }
        revealed = {k: v for k, v in self._packages.env.items() if v != policy.packages.env[k]}
        common = Sandbox(
            supervisor=self.supervisor,
            level=policy.level,
            cwd=Path("/"),
            env=policy.env | revealed | own,
            grants=grants,
            firewall=firewall,
            allowance=policy.allowance,
            footprint=self.workspace.path,
            tmp=dirs.tmp,
            services=policy.services,
        )
        # In a lock file, such an address would work nowhere else.
        blanked_addresses = (one.prefix for one in self._packages.with_path_tokens)
        return CheckRunner(
            checkout=Checkout(self.checkpoints, dirs, (*self.input.secrets, *blanked_addresses)),
            spec=self.loop.spec,
            branch=self.loop.branch,
            common=common,
            settings_files=self._packages.files | IDENTITY,
            setup_hosts=tuple(map(Host.parse, self.input.known_hosts.for_setup)),
            is_lenient=baseline is not None and baseline.is_lenient,
            begin=self.journal.begin,
            setup_limit=self.input.setup_limit,
            check_limit=self.input.check_limit,
            cache=self.cache,
            trusts_the_cache=self.input.purpose != "fresh" or baseline is not None,
        )

    def _tmpdir(self, dirs: CheckoutDirs) -> str:
        """Programs make Unix sockets in TMPDIR, and a socket's whole path must fit in 107 bytes."""
        if BACKENDS[self.input.policy.level].is_a_machine:
            return "/tmp"
        if len(bytes(dirs.tmp)) <= _LONGEST_TMPDIR:
            return str(dirs.tmp)
        self._links.append(link := Path("/tmp", f"treadle-{secrets.token_hex(8)}"))
        link.symlink_to(dirs.tmp)
        return str(link)


def _what_is_granted(job_input: JobInput) -> list[str]:
    project, policy = job_input.loop.spec.project, job_input.policy
    readable = (*policy.grants.read, *policy.grants.write, *(project.copied if project else ()))
    return [*map(printable, readable), *policy.env]
