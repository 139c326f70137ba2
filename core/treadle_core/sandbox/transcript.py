"""What a program printed: masked, made plain, and bounded on disk and in memory."""

import codecs
import re
from pathlib import Path

from treadle_core.masking import Masker
from treadle_core.text import tail

MAX_LOG_CHARACTERS = 5_000_000
KEPT_CHARACTERS = 8_000
# Wider than what is kept, so that a secret which straddles the cut is still seen whole.
_WINDOW = 4 * KEPT_CHARACTERS
_CONTROLS = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-Z])"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_UNFINISHED_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?!-----END.*\n)[\w\s+/=:,-])*\Z"
)


def plain(text: str) -> str:
    """Without colours and control codes, which a terminal would act on."""
    return _CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


class Transcript:
    def __init__(self, path: Path, mask: Masker) -> None:
        self._path = path
        self._mask = mask
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished_line = ""
        self._end = ""
        self._logged = 0
        self._start = path.stat().st_size if path.exists() else 0

    def feed(self, chunk: bytes) -> None:
        self.write(self._decoder.decode(chunk))

    def write(self, text: str) -> None:
        self._end = (self._end + text)[-_WINDOW:]
        if self._logged > MAX_LOG_CHARACTERS:
            return
        waiting = self._unfinished_line + text
        # A private key is known by its first line, so its lines are masked together.
        key = _UNFINISHED_KEY.search(waiting, max(0, len(waiting) - KEPT_CHARACTERS))
        cut = waiting.rfind("\n", 0, key.start() if key else None) + 1
        self._log(waiting[:cut])
        self._unfinished_line = waiting[cut:]
        if len(self._unfinished_line) > _WINDOW:
            self._break_line()

    def close(self) -> str:
        """The end of all that was written."""
        self._flush()
        return tail(self._mask(plain(self._end)).strip("\n").rstrip(), KEPT_CHARACTERS)

    def whole(self) -> str:
        """All that was written, once it is closed. Nothing if that was too much to keep."""
        if not 0 < self._logged <= MAX_LOG_CHARACTERS:
            return ""
        with self._path.open("rb") as log:
            log.seek(self._start)
            return log.read().decode(errors="replace")

    def _flush(self) -> None:
        if self._unfinished_line:
            self._log(self._unfinished_line.removesuffix("\n") + "\n")
            self._unfinished_line = ""

    def _break_line(self) -> None:
        """Between words if it can be, so that a secret is not cut in two."""
        line = self._unfinished_line
        cut = line.rfind(" ", -KEPT_CHARACTERS) + 1 or len(line)
        self._log(line[:cut] + "\n")
        self._unfinished_line = line[cut:]

    def _log(self, text: str) -> None:
        if not text or self._logged > MAX_LOG_CHARACTERS:
            return
        self._logged += len(text)
        if self._logged > MAX_LOG_CHARACTERS:
            text += f"[The log is cut here, at {MAX_LOG_CHARACTERS:,} characters.]\n"
        try:
            with self._path.open("a", encoding="utf-8", errors="replace") as log:
                log.write(self._mask(plain(text)))
        except OSError:
            # On a full disk the program must still be able to print, or it would hang.
            self._logged = MAX_LOG_CHARACTERS + 1
