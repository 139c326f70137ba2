"""Keeps secrets from leaving with a push."""

import re
from collections.abc import Iterator
from itertools import chain

from treadle_core.excerpts import one_line
from treadle_core.masking import Masker
from treadle_core.shipping.trouble import Trouble
from treadle_core.workspace.handover import added_lines
from treadle_core.workspace.vault import Vault

MAX_SCANNED_BYTES = 200_000_000
_CHUNK_BYTES = 1 << 20
_LONGEST_SECRET = 1 << 12
_LARGE_FILE = re.compile(r"^\+oid sha256:([0-9a-f]{64})$", re.MULTILINE)


def require_no_secret(vault: Vault, commits: list[str], mask: Masker, loop_id: str) -> None:
    added = added_lines(vault, commits, MAX_SCANNED_BYTES)
    if added is None:
        raise Trouble(
            "Nothing was pushed: the commits hold more than 200 MB, which is too much to search "
            "for secrets. Look through the branch, and push it yourself."
        )
    messages = vault.git("log", "--format=%B", *commits, "--")
    files = (piece.partition("\n") for piece in f"\n{added}".split("\n+++ "))
    texts = chain(
        ((path.removeprefix("b/").strip(), f"{path}\n{lines}") for path, _, lines in files),
        [("a commit message", messages)],
        (("a file in Git LFS", piece) for piece in _large(vault, added)),
    )
    if where := next((where for where, text in texts if mask.finds(text)), None):
        raise Trouble(
            f"Nothing was pushed: {one_line(mask(where), 200)} has what looks like a secret. "
            "Deleting it would leave it in the history, so go on from a tick before it came in: "
            f"`fork {loop_id} TICK`. If it is no secret, push the branch yourself and try again."
        )


def _large(vault: Vault, added: str) -> Iterator[str]:
    """The content of new LFS files, in pieces that overlap."""
    for oid in set(_LARGE_FILE.findall(added)):
        path, piece = vault.path / "lfs/objects" / oid[:2] / oid[2:4] / oid, b""
        if path.exists():
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    piece = piece[-_LONGEST_SECRET:] + chunk
                    yield piece.decode(errors="replace")
