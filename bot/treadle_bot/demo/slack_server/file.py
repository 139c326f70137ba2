"""A file that the bot or a person has shared."""

import codecs
import mimetypes
import re
import secrets
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from treadle_bot.demo.slack_server.identity import BOT_USER, TEAM_ID
from treadle_bot.demo.slack_server.protocol import Json

PREVIEW_BYTES = 16 * 1024
BYTES = "application/octet-stream"

# No SVG, which can hold scripts.
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def new_file_id() -> str:
    return f"F{secrets.token_hex(5).upper()}"


class File(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    name: str
    title: str
    content: bytes = Field(repr=False)
    user: str = BOT_USER

    @property
    def image_type(self) -> str | None:
        """Told from the bytes, because a name can lie."""
        signatures = _IMAGE_SIGNATURES.items()
        return next((kind for kind, start in signatures if re.match(start, self.content)), None)

    @property
    def preview(self) -> str | None:
        """How it begins, if it is text."""
        try:
            # An incremental decoder forgives a character that the cut has split.
            text = codecs.getincrementaldecoder("utf-8")().decode(self.content[:PREVIEW_BYTES])
        except UnicodeDecodeError:
            return None
        return None if "\0" in text else text

    @property
    def mimetype(self) -> str:
        named = mimetypes.guess_type(self.name)[0]
        return self.image_type or named or ("text/plain" if self.preview else BYTES)

    @property
    def download_headers(self) -> dict[str, str]:
        return {
            "Content-Type": self.image_type or BYTES,
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(self.name, safe='')}",
            "X-Content-Type-Options": "nosniff",
        }

    def as_json(self, origin: str) -> Json:
        url = f"{origin}/files-pri/{TEAM_ID}-{self.id}/download/{quote(self.name, safe='')}"
        return {
            "id": self.id,
            "name": self.name,
            "title": self.title,
            "size": len(self.content),
            "mimetype": self.mimetype,
            "user": self.user,
            "url_private_download": url,
        }
