"""What the stand-in knows, and what people and CI can do there."""

import itertools
import re
import subprocess
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.harness.repo import GIT_ENV, Repo

OWNER, NAME = "acme", "acme/shop"
ACCOUNT, TOKEN = "treadle-bot", "dummy-github-token"


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    state: str = "open"
    merged: bool = False
    merge_commit: str | None = None
    author: str = ACCOUNT
    repository: str = NAME
    draft: bool = False
    is_queued: bool = False
    # Where the branch was when it was closed.
    last_head: str | None = None
    said: dict = field(default_factory=lambda: {"reviews": [], "lines": [], "comments": []})


@dataclass
class Issue:
    number: int
    title: str
    body: str
    author: str
    state: str = "open"
    last_edit: dict = field(default_factory=lambda: {"at": None, "by": None})
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)
    said: dict = field(default_factory=lambda: {"comments": []})


@dataclass
class Fault:
    method: str
    path_end: str
    # None carries the request out, and drops the connection in place of the reply.
    status: int | None
    times: float


class Hub:
    def __init__(self, folder):
        self.folder = folder
        self.bare = folder / f"{NAME}.git"
        self.bare.mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main")
        self.git("config", "http.receivepack", "true")
        self.git("config", "core.logAllRefUpdates", "always")
        self.url = self.storage_url = None
        self.is_private = False
        self.logins = {TOKEN: ACCOUNT}
        self.permissions = {ACCOUNT: "write", "writer": "write", "reader": "read"}
        self.pulls, self.check_runs, self.statuses, self.logs = [], [], [], {}
        self.issues, self.workflows = [], []
        # Those of main, as GitHub lists them.
        self.rules = []
        # A token that is not named here has every permission, and never expires.
        self.scopes, self.expiries = {}, {}
        self.app_key, self.token_life_s = None, 3600
        self.page_size = 100
        self.faults, self.limited_until = [], 0
        # Each is a method, a path and a status.
        self.requests = []
        # Each is a method, a path, what was sent, a status and the answer.
        self.exchanges = []
        # What GitHub would have let pass, and Treadle must never do.
        self.violations = []
        self._ids = itertools.count(1000)

    def git(self, *arguments, check=True):
        done = subprocess.run(
            ["git", *arguments], cwd=self.bare, env=GIT_ENV, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, done.stderr
        return None if done.returncode else done.stdout.strip()

    def tip(self, branch):
        return self.git("rev-parse", "--verify", f"refs/heads/{branch}", check=False)

    def head(self, pull):
        return pull.last_head or self.tip(pull.branch)

    def merged_tree(self, pull):
        """None if it conflicts."""
        return self.git("merge-tree", "--write-tree", pull.base, self.head(pull), check=False)

    def has_rule(self, kind):
        return any(rule["type"] == kind for rule in self.rules)

    def mergeable_state(self, pull):
        if not self.merged_tree(pull):
            return "dirty"
        head = self.head(pull)
        if self.has_rule("required_status_checks") and self.git("rev-list", f"{head}..{pull.base}"):
            return "behind"
        commits = self.git("rev-list", f"{pull.base}..{head}").split()
        is_signed = all("\ngpgsig " in self.git("cat-file", "commit", one) for one in commits)
        return "blocked" if self.has_rule("required_signatures") and not is_signed else "clean"

    def tips_ever(self, branch):
        """The oldest first."""
        return self.git("log", "-g", "--format=%H", f"refs/heads/{branch}").split()[::-1]

    def next_number(self):
        return len(self.pulls) + len(self.issues) + 1

    def numbered(self, number):
        return next((one for one in (*self.pulls, *self.issues) if one.number == number), None)

    def count(self, method, path_end, status=None):
        return sum(
            m == method and path.endswith(path_end) and status in (None, s)
            for m, path, s in [*self.requests]
        )

    # People and CI

    def push(self, branch, files):
        clone = Repo(self.folder / f"clone-{next(self._ids)}")
        clone.git("pull", self.bare, branch)
        commit = clone.commit(files)
        clone.git("push", self.bare, f"HEAD:{branch}")
        return commit

    def open_issue(self, title, body="", *, author="reader", labelled_by=None):
        self.issues.append(issue := Issue(self.next_number(), title, body, author))
        if labelled_by:
            self.label(issue, "agent-ready", labelled_by)
        return issue

    def label(self, issue, name, login, event="labeled"):
        issue.labels = [one for one in issue.labels if one != name] + [name] * (event == "labeled")
        facts = {"event": event, "actor": user(login), "label": {"name": name}}
        issue.events.append({**facts, "created_at": _now()})

    def edit(self, issue, login, *, title=None, body=None):
        if title:
            issue.title = title
            issue.events.append({"event": "renamed", "actor": user(login), "created_at": _now()})
        if body:
            issue.body, issue.last_edit = body, {"at": _now(), "by": user(login)}

    def open_pull(self, branch, files, author="writer", **facts):
        self.git("branch", branch, "main")
        self.push(branch, files)
        pull = Pull(self.next_number(), branch, "main", "A change", "", author=author, **facts)
        self.pulls.append(pull)
        return pull

    def merge(self, pull, method="merge"):
        parents = ("-p", pull.base, *("-p", self.head(pull)) * (method == "merge"))
        commit = self.git("commit-tree", *parents, "-m", "Merge", self.merged_tree(pull))
        self.git("update-ref", f"refs/heads/{pull.base}", commit)
        pull.merged, pull.merge_commit = True, commit
        for number in re.findall(r"(?i)closes #(\d+)", pull.body):
            self.numbered(int(number)).state = "closed"
        self.close(pull)
        return commit

    def close(self, pull):
        pull.last_head, pull.state, pull.is_queued = self.head(pull), "closed", False

    def require(self, *rules):
        """By their types. Status checks are required of an up-to-date branch."""
        strict = {"required_status_checks": [], "strict_required_status_checks_policy": True}
        more = {"required_status_checks": {"parameters": strict}}
        self.rules += ({"type": rule, **more.get(rule, {})} for rule in rules)

    def workflow(self, commit, conclusion, *, log=None, has_a_job=True):
        """The commit's one workflow run comes to this. Each call after a re-run is that attempt."""
        if not (run := next((one for one in self.workflows if one["head_sha"] == commit), None)):
            number = next(self._ids)
            run = {"id": number, "check_suite_id": number, "head_sha": commit, "run_attempt": 1}
            run |= {"workflow_id": 1, "event": "pull_request", "name": "CI"}
            run |= {"html_url": f"{self.url}/{NAME}/actions/runs/{number}", "conclusion": None}
            self.workflows.append(run)
        if has_a_job:
            self.check(commit, conclusion, log=log, suite=run["id"])
        run["conclusion"] = conclusion
        return run

    def check(self, commit, conclusion, *, name="tests", log=None, suite=1):
        """A conclusion of None stands for a run that is under way."""
        run_id = next(self._ids)
        if log is not None:
            self.logs[run_id] = log
        self.check_runs.append(
            {
                "id": run_id,
                "name": name,
                "head_sha": commit,
                "check_suite": {"id": suite},
                "status": "completed" if conclusion else "in_progress",
                "conclusion": conclusion,
                "output": {"title": None, "summary": f"Summary of {name}", "text": None},
                "app": {"slug": "github-actions"},
            }
        )

    def status(self, commit, state, description, context="deploy"):
        facts = {"state": state, "context": context, "description": description, "sha": commit}
        self.statuses.append({"id": next(self._ids), "target_url": None, **facts})

    def say(self, pull, login, body, where="comments", **facts):
        said = {"id": next(self._ids), "user": user(login), "body": body}
        said |= {"submitted_at" if where == "reviews" else "created_at": _now()}
        pull.said[where].append(said | {"author_association": "MEMBER"} | facts)
        return pull.said[where][-1]

    # Bad luck

    def fail(self, method, path_end, status=None, times=1):
        self.faults.append(Fault(method, path_end, status, times))

    def use_up_the_rate_limit(self, seconds):
        self.limited_until = int(time.time()) + seconds


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _now():
    return datetime.now(UTC).isoformat()
