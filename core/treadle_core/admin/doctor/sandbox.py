"""Checks what the kernel offers the sandbox, and what a program inside it can really do."""

import secrets
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from treadle_core.admin.dry_run import GOAL, dry_run
from treadle_core.config.settings import Settings
from treadle_core.loop.outcomes import Failed, Prepared
from treadle_core.loop.spec import Spec
from treadle_core.sandbox.backends import BACKENDS
from treadle_core.sandbox.backends.availability import step_for_this_host
from treadle_core.sandbox.backends.landlock import ABI_WITH_SOCKET_RULES, landlock_abi
from treadle_core.sandbox.policy import require_sandbox
from .diagnosis import Diagnosis, failed, ok, skipped, warning

# What an agent can do under any ABI below each of these.
_GAPS = {
    3: "empty a file outside its workspace",
    6: "signal your other processes and reach abstract Unix sockets",
    ABI_WITH_SOCKET_RULES: "connect to Unix sockets such as Docker's",
}


def examine_namespaces(settings: Settings) -> Iterator[Diagnosis]:
    level, why_not = settings.config.sandbox, BACKENDS["full"].why_unavailable()
    if level == "full":
        require_sandbox(level, None, settings.env)
        yield ok("namespaces", "each run gets its own files, processes and network")
    elif level == "files":
        detail = (
            'With `sandbox = "files"`, an agent reaches the network and this machine\'s services.'
        )
        first = f"{step_for_this_host()}. Then take" if why_not else "Take"
        yield warning("namespaces", detail, f"{first} that line out of config.toml.")
    else:
        yield skipped("namespaces", "They are not in use.")


def examine_landlock(settings: Settings) -> Iterator[Diagnosis]:
    level, abi = settings.config.sandbox, landlock_abi()
    if level == "off" or (level == "full" and not abi):
        yield skipped("landlock", f"ABI {abi}, and not in use.")
    elif level == "full":
        yield ok("landlock", f"ABI {abi}")
    else:
        # Each project is asked about again, with the sockets that it accepts.
        if not abi or not settings.config.projects:
            require_sandbox(level, None, settings.env)
        yield judge_abi(abi)


def judge_abi(abi: int) -> Diagnosis:
    gaps = [gap for closed_in, gap in _GAPS.items() if abi < closed_in]
    if not gaps:
        return ok("landlock", f"ABI {abi}")
    detail = f"Under ABI {abi} an agent can still {'; '.join(gaps)}."
    fix = f"Run Treadle as a user of its own, or on a kernel with ABI {max(_GAPS)} or later."
    return warning("landlock", detail, fix)


def probe_sandbox(settings: Settings) -> Iterator[Diagnosis]:
    if BACKENDS[settings.config.sandbox].why_unavailable():
        yield skipped("sandbox", "There is none to probe on this host.")
        return
    with tempfile.TemporaryDirectory(dir=settings.home.path, prefix="doctor-") as folder:
        yield _probe(Path(folder, "outside"), settings)


def _probe(outside: Path, settings: Settings) -> Diagnosis:
    word, path = secrets.token_hex(8), shlex.quote(str(outside))
    outside.write_text(word)
    escape = f'read -r word < {path}; echo "$word"; echo more >> {path}'
    # Doing the same inside shows that nothing but the sandbox stood in the way.
    script = f"{escape}; echo word > inside && read -r word < inside"
    outcome = dry_run(Spec(goal=GOAL, check=script, sandboxed=False), settings)
    run = outcome.baseline.check if isinstance(outcome, Prepared) else None
    if run is None or not run.passed:
        said = f"{outcome.detail}\n{outcome.output}" if isinstance(outcome, Failed) else ""
        detail = "The probe could not work in a workspace of its own."
        return failed("sandbox", detail, "Mend what its output names.", run.output if run else said)
    tries = {"read": word in run.output, "write": outside.read_text() != word}
    return _judge_escapes([verb for verb, worked in tries.items() if worked], settings)


def _judge_escapes(escapes: list[str], settings: Settings) -> Diagnosis:
    if not escapes:
        return ok("sandbox", "a probe could neither read nor write a file outside its workspace")
    detail = f"A probe could {' and '.join(escapes)} a file beside Treadle's secrets."
    if settings.config.sandbox != "off":
        fix = "Start no loop. Move Treadle's home to a local disk, outside all granted folders."
        return failed("sandbox", detail, fix)
    return warning("sandbox", detail, "Take `sandbox = false` out of config.toml.")
