"""Who asked, and in which conversation."""

from contextvars import ContextVar

from treadle_core.errors import Refused
from treadle_core.frozen import Frozen


class Origin(Frozen):
    user: str
    # Set when `user` is an id in a chat workspace rather than a login on this machine.
    team: str | None = None
    channel: str | None = None
    thread: str | None = None
    message: str | None = None
    # It began with a card or a message to Treadle, and not with people talking.
    is_its_own_thread: bool = False


_current: ContextVar[Origin | None] = ContextVar("origin", default=None)


def act_for(origin: Origin) -> None:
    """Attribute all that this task, and any task it starts, does from now on to `origin`."""
    _current.set(origin)


def known_origin() -> Origin | None:
    return _current.get()


def current_origin() -> Origin:
    origin = _current.get()
    if origin is None:
        raise Refused("Treadle cannot tell who sent this, and takes no anonymous requests.")
    return origin
