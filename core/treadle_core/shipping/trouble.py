from datetime import timedelta


class Trouble(Exception):
    """Why shipping cannot go on, and what to do about it."""


class PassingTrouble(Trouble):
    """It may work later without anyone's help."""


class Throttled(PassingTrouble):
    def __init__(self, wait: timedelta) -> None:
        super().__init__("GitHub's rate limit is used up.")
        self.wait = wait


class Declined(Trouble):
    """GitHub understood the request, and said no."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class ForeignCommits(Trouble):
    def __init__(self, branch: str) -> None:
        super().__init__(
            f"{branch} has commits on the remote that Treadle did not push, so it was left as it "
            "is. Approve to merge them in. The result then passes the gates again."
        )
