"""Keeps secrets from leaving with a push."""

import re
from collections.abc import Iterator
from itertools import chain

from treadle_core.forges.model import NothingPushed
from treadle_core.masking import Masker
from treadle_core.text import one_line
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.handover import added_lines

MAX_SCANNED_BYTES = 200_000_000
_CHUNK_BYTES = 1 << 20
_LONGEST_SECRET = 1 << 12
_LARGE_FILE = re.compile(r"^\+oid sha256:([0-9a-f]{64})$", re.MULTILINE)


def require_no_secret(
    checkpoints: CheckpointRepo, commits: list[str], mask: Masker, loop_id: str
) -> None:
    added = added_lines(checkpoints, commits, MAX_SCANNED_BYTES)
    if added is None:
        raise NothingPushed(
            "Nothing was pushed: the commits hold more than 200 MB, which is too much to search "
            "for secrets. Look through the branch, and push it yourself."
        )
    messages = checkpoints.git("log", "--format=%B", *commits, "--")
    files = (piece.partition("\n") for piece in f"\n{added}".split("\n+++ "))
    texts = chain(
        ((path.removeprefix("b/").strip(), f"{path}\n{lines}") for path, _, lines in files),
        [("a commit message", messages)],
        (("a file in Git LFS", piece) for piece in _large(checkpoints, added)),
    )
    if where := next((where for where, text in texts if mask.finds(text)), None):
        raise NothingPushed(
            f"Nothing was pushed: {one_line(mask(where), 200)} has what looks like a secret. "
            f"Have the agent take it out (`say {loop_id} …`), and try again. If an earlier commit "
            f"has it, `fork {loop_id} TICK` from before then. If it is no secret, push it yourself."
        )


def _large(checkpoints: CheckpointRepo, added: str) -> Iterator[str]:
    """The content of new LFS files, in pieces that overlap."""
    for oid in set(_LARGE_FILE.findall(added)):
        path, piece = checkpoints.path / "lfs/objects" / oid[:2] / oid[2:4] / oid, b""
        if path.exists():
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    piece = piece[-_LONGEST_SECRET:] + chunk
                    yield piece.decode(errors="replace")
