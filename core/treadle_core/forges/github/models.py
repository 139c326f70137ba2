"""As much of GitHub's answers as Treadle reads. Any other field may come, go or change."""

from pydantic import AliasChoices, AliasPath, AwareDatetime, BaseModel, ConfigDict, Field

from treadle_core.forges.model import PullRequest


class GitHubModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class User(GitHubModel):
    login: str
    type: str = "User"


class Permissions(GitHubModel):
    push: bool = True


class Repository(GitHubModel):
    permissions: Permissions = Permissions()
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True


class RuleParameters(GitHubModel):
    allowed_merge_methods: tuple[str, ...] | None = None


class Rule(GitHubModel):
    type: str
    parameters: RuleParameters = RuleParameters()


class Installation(GitHubModel):
    id: int
    app_slug: str


class InstallationToken(GitHubModel):
    token: str
    expires_at: AwareDatetime
    permissions: dict[str, str]


class Collaborator(GitHubModel):
    permission: str


class Named(GitHubModel):
    full_name: str


class Tip(GitHubModel):
    ref: str
    sha: str
    # None for a fork that was deleted.
    repo: Named | None = None


class Pull(GitHubModel):
    number: int
    html_url: str
    state: str
    head: Tip
    base: Tip
    title: str = ""
    user: User | None = None
    merge_commit_sha: str | None = None
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None
    # None while GitHub is still working it out.
    mergeable: bool | None = None
    mergeable_state: str = "unknown"

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    def is_from(self, repository: str) -> bool:
        """And not from a fork."""
        return self.head.repo is not None and self.head.repo.full_name.lower() == repository.lower()

    @property
    def summary(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state="open" if self.is_open else "merged" if self.merged_at else "closed",
            head=self.head.sha,
        )


class Merge(GitHubModel):
    merged: bool


class QueueRequest(GitHubModel):
    status: str
    message: str = Field("", validation_alias=AliasPath("details", "message"))
    uuid: str | None = Field(None, validation_alias=AliasPath("details", "uuid"))


class QueuePlace(GitHubModel):
    """Only GraphQL tells of it."""

    id: str = Field(validation_alias=AliasPath("repository", "pullRequest", "id"))
    is_in: bool = Field(validation_alias=AliasPath("repository", "pullRequest", "isInMergeQueue"))
    state: str = Field(validation_alias=AliasPath("repository", "pullRequest", "state"))


class WorkflowRun(GitHubModel):
    id: int
    workflow_id: int
    event: str
    name: str | None = None
    html_url: str
    # None until it has finished.
    conclusion: str | None = None
    run_attempt: int = 1
    check_suite_id: int | None = None


class App(GitHubModel):
    slug: str | None = None


class Output(GitHubModel):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class CiRun(GitHubModel):
    """A check run, or a job of a workflow."""

    id: int
    name: str
    # None until it has finished.
    conclusion: str | None = None
    output: Output = Output()
    app: App | None = None
    suite: int | None = Field(None, validation_alias=AliasPath("check_suite", "id"))


class CommitStatus(GitHubModel):
    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Comment(GitHubModel):
    """A review, a comment on a line, or a comment on the whole pull request."""

    id: int
    # None for an account that was deleted.
    user: User | None = None
    body: str | None = None
    state: str | None = None
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
    commit_id: str | None = None
    in_reply_to_id: int | None = None
    created_at: AwareDatetime | None = Field(
        None, validation_alias=AliasChoices("created_at", "submitted_at")
    )


class ChangedFile(GitHubModel):
    filename: str
    status: str
    # None for a binary file, or one whose diff is too large.
    patch: str | None = None


class Label(GitHubModel):
    name: str


class GitHubIssue(GitHubModel):
    number: int
    title: str
    state: str
    body: str | None = None
    user: User | None = None
    labels: tuple[Label, ...] = ()
    # GitHub lists pull requests among the issues.
    pull_request: GitHubModel | None = None

    @property
    def label_names(self) -> set[str]:
        return {label.name.lower() for label in self.labels}


class LastEdit(GitHubModel):
    """Of an issue's body. Only GraphQL tells of it."""

    at: AwareDatetime | None = Field(validation_alias=AliasPath("repository", "issue", "at"))
    by: User | None = Field(validation_alias=AliasPath("repository", "issue", "by"))


class IssueEvent(GitHubModel):
    event: str
    created_at: AwareDatetime
    actor: User | None = None
    label: Label | None = None
