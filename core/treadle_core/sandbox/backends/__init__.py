"""The ways to confine a program. Every start of Claude Code imports them, so they stay light."""

from treadle_core.sandbox_level import SandboxLevel
from .landlock import Landlock
from .namespaces import Namespaces
from .protocol import Backend
from .unconfined import Unconfined

BACKENDS: dict[SandboxLevel, Backend] = {
    "full": Namespaces(),
    "files": Landlock(),
    "off": Unconfined(),
}
