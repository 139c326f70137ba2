"""Makes commits in a person's name, and signs them with a key that no sandbox can read."""

import time
from collections.abc import Sequence
from dataclasses import replace

from treadle_core.frozen import Frozen
from treadle_core.loop.spec import Identity
from .checkpoint_repo import CheckpointRepo
from .git import OWN_EMAIL, OWN_NAME, GitError

_FOR_SIGNING = ("HOME", "GNUPGHOME", "SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")
# A key that asks for its passphrase would wait for good.
_SIGN_WITHIN_S = 20


class CannotSign(GitError):
    pass


class Committer(Frozen):
    email: str = OWN_EMAIL
    # None for Treadle itself.
    author: Identity | None = None
    signs_off: bool = False
    # The path of an SSH key, or the id of an OpenPGP one.
    signing_key: str | None = None

    @property
    def writes_as(self) -> Identity:
        return self.author or Identity(name=OWN_NAME, email=self.email)

    def commit(
        self, checkpoints: CheckpointRepo, tree: str, parents: Sequence[str], message: str
    ) -> str:
        git, author, key = checkpoints.git, self.writes_as, self.signing_key
        names = {"GIT_AUTHOR_NAME": author.name, "GIT_AUTHOR_EMAIL": author.email}
        git = replace(git, env={**git.env, **names, "GIT_COMMITTER_EMAIL": self.email})
        command = ("commit-tree", *(word for one in parents for word in ("-p", one)), tree)
        if key is None:
            return git(*command, stdin=message)
        own, deadline = checkpoints.remote.env, time.monotonic() + _SIGN_WITHIN_S
        git = replace(git, env={**git.env, **{n: own[n] for n in _FOR_SIGNING if n in own}})
        kind = "ssh" if key.startswith("/") else "openpgp"
        try:
            signing = git.until(lambda: time.monotonic() > deadline)
            return signing("-c", f"gpg.format={kind}", *command, f"-S{key}", stdin=message)
        except GitError as error:
            raise CannotSign(
                f"No commit can be signed with {key}. Correct commits.signing_key: {error}"
            ) from None
