"""The files that an agent leaves for people, such as screenshots."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from itertools import islice
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from treadle_core.files import name_for, read_untrusted, write_whole
from treadle_core.loop.evidence import Outputs
from treadle_core.masking import Masker
from treadle_core.workspace.git import printable

MAX_FILES = 10
MAX_BYTES = 10_000_000
_MOST_LOOKED_AT = 200
_MOST_UNPACKED = 5 * MAX_BYTES
_ZIP = b"PK\3\4"
# Also gzip, xz, bzip2, zstd and 7z.
_ARCHIVES = (_ZIP, b"\x1f\x8b", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")


def keep_outputs(folder: Path, attachments: Path, mask: Masker) -> Outputs | None:
    """None if there is nothing that people have not been shown already."""
    kept, left_out = list[str](), list[str]()
    paths = sorted(islice(_files_in(folder), _MOST_LOOKED_AT))
    names = Counter(path.name for path in paths)
    for path in paths:
        content, whole = read_untrusted(path, MAX_BYTES + 1), str(path.relative_to(folder))
        name = printable(whole if names[path.name] > 1 else path.name)
        last = attachments / "output" / f".{name_for('last', printable(whole))}"
        if why := _objection(name, content, mask):
            told = f"{mask(name)[:80]} {why}."
            if not (mark := attachments / "output" / f".{name_for(told)}").exists():
                write_whole(mark, "")
                left_out.append(told)
        elif content and _is_news(place := _place_of(name, content), attachments, last):
            if len(kept) == MAX_FILES:
                left_out.insert(0, f"{mask(name)[:80]} and any after it: {MAX_FILES} is the most.")
                break
            write_whole(attachments / place, content)
            write_whole(last, place)
            kept.append(place)
    if not (kept or left_out):
        return None
    return Outputs(files=tuple(kept), left_out=tuple(left_out[:MAX_FILES]))


def _is_news(place: str, attachments: Path, last: Path) -> bool:
    """`last` holds the place of the version that was shown last, if this machine has kept it."""
    return last.read_text("utf-8") != place if last.exists() else not (attachments / place).exists()


def _files_in(folder: Path) -> Iterator[Path]:
    for inner, _, names in () if folder.is_symlink() else os.walk(folder):
        yield from (Path(inner, name) for name in names)


def _objection(name: str, content: bytes | None, mask: Masker) -> str | None:
    if content is None:
        return "is not a plain file"
    if not content:
        return "is empty"
    if len(content) > MAX_BYTES:
        return f"is larger than {MAX_BYTES // 10**6} MB"
    parts = _unzipped(content) if content.startswith(_ZIP) else [content]
    if parts is None or any(part.startswith(_ARCHIVES) for part in parts):
        return "is an archive that cannot be searched for secrets"
    # Without its zeros, text in UTF-16 reads like any other.
    text = b"\n".join(parts).replace(b"\0", b"").decode("latin-1")
    return "holds what looks like a secret" if mask.finds(f"{name}\n{text}") else None


def _unzipped(content: bytes) -> list[bytes] | None:
    """Its files, as in `.xlsx` and `.docx`, and its own bytes for their names."""
    with suppress(BadZipFile, RuntimeError, EOFError, ValueError, OSError, zlib.error):
        archive = ZipFile(BytesIO(content))
        files = archive.infolist()
        is_plain = all(one.compress_type in (ZIP_STORED, ZIP_DEFLATED) for one in files)
        if is_plain and sum(one.file_size for one in files) <= _MOST_UNPACKED:
            unpacked = (archive.open(one).read(one.file_size) for one in files)
            return [content.removeprefix(_ZIP), *unpacked]
    return None


def _place_of(name: str, content: bytes) -> str:
    plain = re.sub(r"[^\w.-]", "_", name).encode()[-200:].decode(errors="ignore")[-80:]
    return f"output/{sha256(content).hexdigest()[:8]}/{plain}"
