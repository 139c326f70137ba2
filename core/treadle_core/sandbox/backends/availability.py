"""Finds out whether this host allows user namespaces, and which step would make it."""

import os
import subprocess
import sys
from pathlib import Path

_ROOT = Path("/")
_CONTAINER_MARKS = (".dockerenv", "run/.containerenv")
_IN_A_CONTAINER = (
    "Start this container with `--security-opt seccomp=unconfined --security-opt "
    "apparmor=unconfined --security-opt systempaths=unconfined`"
)
_SWITCHES = {
    "user.max_user_namespaces": 15_000,
    "user.max_net_namespaces": 15_000,
    "kernel.unprivileged_userns_clone": 1,
}
_known_to_work = False


def why_no_namespaces(probe: str) -> str | None:
    """`probe` is the module whose `main` tries to make them."""
    global _known_to_work
    if _known_to_work:
        return None
    if sys.platform != "linux":
        return "Treadle's sandbox needs Linux. Run Treadle in a Linux virtual machine."
    tried = subprocess.run(python_running(probe), env={}, capture_output=True, text=True)
    _known_to_work = tried.returncode == 0
    return None if _known_to_work else advice(tried.stdout.strip() or tried.stderr[-200:].strip())


def advice(error: str) -> str:
    return (
        f"This host does not let Treadle make the user namespaces of its sandbox ({error}), so it "
        f'will not start a loop. {step_for_this_host()}. Or put `sandbox = "files"` at the top of '
        "config.toml, which guards files only, and leaves the network and this machine's "
        "services open."
    )


def step_for_this_host() -> str:
    for name, value in _SWITCHES.items():
        if _setting(name) == "0":
            return (
                f"As root, run `echo {name}={value} > /etc/sysctl.d/60-treadle.conf && "
                "sysctl --system`"
            )
    if any((_ROOT / mark).exists() for mark in _CONTAINER_MARKS):
        return _IN_A_CONTAINER
    if _setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        python, file = os.path.realpath(sys.executable), "/etc/apparmor.d/treadle"
        profile = f'abi <abi/4.0>, profile treadle "{python}" flags=(unconfined) {{ userns, }}'
        return (
            f"AppArmor forbids them: as root, run `echo '{profile}' > {file} && "
            f"apparmor_parser -r {file}`, and start Treadle again"
        )
    return (
        "Run it on Linux 5.12 or later, outside whatever forbids them, such as a container or "
        "systemd's RestrictNamespaces and ProtectKernelTunables"
    )


def python_running(module: str) -> list[str]:
    """The command for that module's `main`. It loads nothing from its folder or environment."""
    boot = f"import sys; sys.path[:] = {sys.path!r}; import {module} as m; m.main()"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", boot]


def _setting(name: str) -> str | None:
    file = _ROOT / "proc/sys" / name.replace(".", "/")
    return file.read_text().strip() if os.access(file, os.R_OK) else None
