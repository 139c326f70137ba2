"""Files that operators hand to a loop."""

import hashlib
import re
from collections.abc import Sequence

from treadle_core.frozen import Frozen
from treadle_core.workspace.places import Workspace

MAX_ATTACHMENTS = 5
MAX_ATTACHMENT_BYTES = 5_000_000


class Attachment(Frozen):
    name: str
    content: bytes


def save_attachments(workspace: Workspace, attachments: Sequence[Attachment]) -> tuple[str, ...]:
    """Returns their names in the loop's folder. Saving the same file twice changes nothing."""
    names = []
    for attachment in attachments:
        digest = hashlib.sha256(attachment.content).hexdigest()[:8]
        names.append(f"{digest}-{re.sub(r'[^A-Za-z0-9._-]', '_', attachment.name)[-80:]}")
        workspace.attachments.mkdir(parents=True, exist_ok=True)
        (workspace.attachments / names[-1]).write_bytes(attachment.content)
    return tuple(names)
