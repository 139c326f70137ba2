"""What the kernel says of the sandbox, and what a program inside it can really do."""

import secrets
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from treadle_core.config.settings import Settings
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.spec import Spec
from treadle_core.sandbox.landlock import ABI_WITH_SOCKET_RULES, landlock_abi
from treadle_core.sandbox.policy import require_sandbox
from treadle_core.upkeep.checkup.finding import Finding, failed, ok, skipped, warning
from treadle_core.upkeep.checkup.rehearsal import GOAL, rehearse

# What an agent can do under any ABI below each of these.
_GAPS = {
    3: "empty a file outside its workspace",
    6: "signal your other processes and reach abstract Unix sockets",
    ABI_WITH_SOCKET_RULES: "connect to Unix sockets such as Docker's",
}


def examine_landlock(settings: Settings) -> Iterator[Finding]:
    if not settings.config.sandbox:
        yield skipped("landlock", f"ABI {landlock_abi()}, and not in use.")
        return
    # Each project is asked about again, with the sockets that it accepts.
    if not landlock_abi() or not settings.config.projects:
        require_sandbox(None, settings.env)
    yield judge_abi(landlock_abi())


def judge_abi(abi: int) -> Finding:
    gaps = [gap for closed_in, gap in _GAPS.items() if abi < closed_in]
    if not gaps:
        return ok("landlock", f"ABI {abi}")
    detail = f"Under ABI {abi} an agent can still {'; '.join(gaps)}."
    fix = f"Run Treadle as a user of its own, or on a kernel with ABI {max(_GAPS)} or later."
    return warning("landlock", detail, fix)


def probe_sandbox(settings: Settings) -> Iterator[Finding]:
    if settings.config.sandbox and not landlock_abi():
        yield skipped("sandbox", "There is none to probe without Landlock.")
        return
    with tempfile.TemporaryDirectory(dir=settings.home.path, prefix="doctor-") as folder:
        yield _probe(Path(folder, "outside"), settings)


def _probe(outside: Path, settings: Settings) -> Finding:
    word, path = secrets.token_hex(8), shlex.quote(str(outside))
    outside.write_text(word)
    escape = f'read -r word < {path}; echo "$word"; echo more >> {path}'
    # Doing the same inside shows that nothing but the sandbox stood in the way.
    script = f"{escape}; echo word > inside && read -r word < inside"
    outcome = rehearse(Spec(goal=GOAL, check=script, sandboxed=settings.config.sandbox), settings)
    run = None if isinstance(outcome, Failed) else outcome.baseline.check
    if run is None or not run.passed:
        said = f"{outcome.detail}\n{outcome.output}" if isinstance(outcome, Failed) else ""
        detail = "The probe could not work in a workspace of its own."
        return failed("sandbox", detail, "Mend what its output names.", run.output if run else said)
    tries = {"read": word in run.output, "write": outside.read_text() != word}
    return _judge_escapes([verb for verb, worked in tries.items() if worked], settings)


def _judge_escapes(escapes: list[str], settings: Settings) -> Finding:
    if not escapes:
        return ok("sandbox", "a probe could neither read nor write a file outside its workspace")
    detail = f"A probe could {' and '.join(escapes)} a file beside Treadle's secrets."
    if settings.config.sandbox:
        fix = "Start no loop. Move Treadle's home to a local disk, outside all granted folders."
        return failed("sandbox", detail, fix)
    return warning("sandbox", detail, "Take `sandbox = false` out of config.toml.")
