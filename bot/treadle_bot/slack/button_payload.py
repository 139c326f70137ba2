"""What a button carries, packed so that Slack's own encoding cannot change it."""

import base64
import zlib

from treadle_core.frozen import Frozen

MAX_VALUE_CHARACTERS = 2_000


class ButtonPayload(Frozen):
    command: str
    seen: int | None = None
    reply: str | None = None

    def packed(self) -> str:
        return base64.urlsafe_b64encode(zlib.compress(self.model_dump_json().encode())).decode()

    @classmethod
    def unpack(cls, value: str) -> "ButtonPayload":
        return cls.model_validate_json(zlib.decompress(base64.urlsafe_b64decode(value)))
