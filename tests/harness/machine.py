"""A machine with an internet of its own, in namespaces that the test makes.

Treadle runs in one network namespace. A second one, at the other end of a virtual cable, has a
"public" address and a private one. Nothing in either can reach the real network.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from tests.harness import web
from tests.harness.programs import need
from tests.harness.world import HAS_NAMESPACES

PUBLIC, PRIVATE, OWN = "198.51.100.7", "10.9.0.7", "198.51.100.1"
NAMES = {
    PUBLIC: ("public.test", "other.test", "mirror.test", "files.test", "api.corp.test"),
    PRIVATE: ("intranet.test", "db.corp.test", "proxy.test"),
    "127.0.0.1": ("localhost",),
}
LOCAL_PORT = 7000
NOBODY = 65534

_SYSTEM_PATH = os.pathsep.join([os.defpath, "/usr/sbin", "/sbin"])
_CONNECT = f"""
ip link set lo up
ip link add near type veth peer name far netns $1
ip address add {OWN}/24 dev near
ip link set near up
ip route add default via {PUBLIC}
nsenter -t $1 -n sh -ec '
    ip link set lo up; ip link set far up
    ip address add {PUBLIC}/24 dev far; ip address add {PRIVATE} dev far'
"""
_REPLACE = """
closed=$1; shift
mount -t tmpfs none /mnt
for kept; do mkdir -p "/mnt/$kept"; mount --rbind "$closed/$kept" "/mnt/$kept"; done
mount --move /mnt "$closed"
"""


class Machine:
    """While it is open, the world's commands run on it, as root or as a user who is not."""

    def __init__(self, world, *, as_root):
        if not HAS_NAMESPACES:
            pytest.skip("This host forbids user namespaces.")
        need("ip", ["/usr/sbin", "/sbin"], called="iproute2")
        self.internet, self.local = (
            web.Site(world.root / "internet"),
            web.Site(world.root / "local"),
        )
        self.authority = world.root / "authority.pem"
        self._world, self._as_root = world, as_root
        self._is_root = os.geteuid() == 0
        self._servers = []

    def __enter__(self):
        self._make_certificates()
        as_root = [] if self._is_root else ["--user", "--map-root-user"]
        near = self._serve(["unshare", *as_root, "--net", "--mount"], self.local, LOCAL_PORT)
        owner = [] if self._is_root else ["--user", "--preserve-credentials"]
        self._enter = ["nsenter", f"--target={near.pid}", *owner, "--net", "--mount"]
        far = self._serve([*self._enter, "unshare", "--net"], self.internet, 80, 443, 3128, 8080)
        self.shell(_CONNECT, str(far.pid))
        self._give_names()
        self._world.prefix = [*self._enter, "env", f"--chdir={self._world.root}", *self._as_user()]
        self._world.before_spawn = self._hand_over_files
        return self

    def __exit__(self, *_):
        self._world.prefix = []
        for server in self._servers:
            server.communicate()

    def shell(self, script, *arguments):
        argv = [*self._enter, "sh", "-ec", script, "sh", *arguments]
        subprocess.run(argv, env={"PATH": _SYSTEM_PATH}, check=True)

    def _serve(self, prefix, site, *ports):
        site.put("/", "Hello")
        argv = [*prefix, sys.executable, "-I", web.__file__, site.folder, *map(str, ports)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._servers.append(server := subprocess.Popen(argv, env={"PATH": _SYSTEM_PATH}, **pipes))
        assert server.stdout.readline()
        return server

    def _make_certificates(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        identity = authority.issue_cert(*NAMES[PUBLIC], *NAMES[PRIVATE])
        identity.private_key_and_cert_chain_pem.write_to_path(self.internet.folder / "identity.pem")

    def _give_names(self):
        hosts = "".join(f"{address} {' '.join(names)}\n" for address, names in NAMES.items())
        for name, text in {"hosts": hosts, "resolv.conf": "nameserver 127.0.0.1\n"}.items():
            (file := self._world.root / f"etc-{name}").write_text(text)
            self.shell(f"[ ! -e /etc/{name} ] || mount --bind {file} /etc/{name}")

    def _as_user(self):
        if self._as_root:
            return []
        if not self._is_root:
            return ["unshare", "--user", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
        self._open_the_way(
            [sys.base_prefix, sys.prefix, Path(__file__).parents[2], self._world.root]
        )
        return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def _open_the_way(self, folders):
        """Python may lie in root's home. Here alone, an open folder replaces each closed one."""
        inside = {}
        for folder in (Path(folder).resolve() for folder in folders):
            if closed := [one for one in folder.parents if not one.stat().st_mode & 1]:
                inside.setdefault(closed[-1], []).append(folder.relative_to(closed[-1]))
        for closed, kept in inside.items():
            self.shell(_REPLACE, closed, *kept)

    def _hand_over_files(self):
        if self._is_root and not self._as_root:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self._world.root], check=True)
