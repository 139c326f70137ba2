"""`sandbox = false`: a program can do whatever Treadle can."""

import socket
from collections.abc import Mapping

from .protocol import Launch


class Unconfined:
    is_a_machine = False

    def why_unavailable(self) -> str | None:
        return None

    def enter(self, launch: Launch, control: socket.socket) -> Mapping[str, str]:
        return {}
