"""As much of GitHub's answers as Treadle reads. Any other field may come, go or change."""

from pydantic import BaseModel, ConfigDict

from treadle_core.loop.shipments import PullRequest


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class User(Shape):
    login: str
    type: str = "User"


class Permissions(Shape):
    push: bool = True


class Repository(Shape):
    permissions: Permissions = Permissions()
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True

    @property
    def merge_method(self) -> str:
        if self.allow_merge_commit:
            return "merge"
        return "squash" if self.allow_squash_merge else "rebase"


class Collaborator(Shape):
    permission: str


class Tip(Shape):
    ref: str
    sha: str


class Pull(Shape):
    number: int
    html_url: str
    state: str
    head: Tip
    base: Tip
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None
    # None while GitHub is still working it out.
    mergeable: bool | None = None
    mergeable_state: str = "unknown"

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def standing(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state="open" if self.is_open else "merged" if self.merged_at else "closed",
            head=self.head.sha,
        )


class Merge(Shape):
    merged: bool


class App(Shape):
    slug: str | None = None


class Output(Shape):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class CheckRun(Shape):
    id: int
    name: str
    # None until it has finished.
    conclusion: str | None = None
    output: Output = Output()
    app: App | None = None


class Status(Shape):
    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Remark(Shape):
    """A review, a comment on a line, or a comment on the whole pull request."""

    id: int
    # None for an account that was deleted.
    user: User | None = None
    body: str | None = None
    state: str | None = None
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
