"""The ways to confine a program. Every start of Claude Code imports them, so they stay light."""

from treadle_core.sandbox.backends.landlock import Landlock
from treadle_core.sandbox.backends.namespaces import Namespaces
from treadle_core.sandbox.backends.protocol import Backend
from treadle_core.sandbox.backends.unconfined import Unconfined
from treadle_core.sandbox_level import SandboxLevel

BACKENDS: dict[SandboxLevel, Backend] = {
    "full": Namespaces(),
    "files": Landlock(),
    "off": Unconfined(),
}
