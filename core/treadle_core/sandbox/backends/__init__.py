"""The ways to confine a program. Every start of Claude Code imports them, so they stay light."""

from treadle_core.sandbox.backends.landlock import Landlock
from treadle_core.sandbox.backends.namespaces import Namespaces
from treadle_core.sandbox.backends.protocol import Backend, Level
from treadle_core.sandbox.backends.unconfined import Unconfined

BACKENDS: dict[Level, Backend] = {"full": Namespaces(), "files": Landlock(), "off": Unconfined()}
