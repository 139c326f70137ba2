"""The ways in which a remote or a forge can fail, sorted by what would cure each."""

from datetime import timedelta


class ForgeError(Exception):
    """Why shipping cannot go on, and what to do about it."""


class TransientError(ForgeError):
    """It may work later without anyone's help."""


class ForgeRateLimited(TransientError):
    def __init__(self, wait: timedelta) -> None:
        super().__init__("GitHub's rate limit is used up.")
        self.wait = wait


class ForgeRejected(ForgeError):
    """GitHub understood the request, and said no."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class ForeignCommits(ForgeError):
    def __init__(self, branch: str) -> None:
        super().__init__(
            f"{branch} has commits on the remote that Treadle did not push, so it was left as it "
            "is. Approve to merge them in. The result then passes the gates again."
        )
