"""The endpoints of GitHub Apps, of Actions and of the merge queue."""

import secrets
import time
from datetime import UTC, datetime

import jwt
from aiohttp import web

from tests.harness.github.rest import REPO, refusal
from tests.harness.github.tracker import Tracker

APP_ID, APP_SLUG = "1234", "acme-treadle"
APP_PERMISSIONS = dict.fromkeys(
    ["contents", "pull_requests", "issues", "statuses", "actions", "checks"], "write"
)


class Automation(Tracker):
    def routes(self):
        run, queue = REPO + r"/actions/runs/{run:\d+}", REPO + r"/pulls/{number:\d+}/merge-async"
        return [
            *super().routes(),
            web.get("/api/v3/app", self.app),
            web.get(REPO + "/installation", self.installation),
            web.post("/api/v3/app/installations/7/access_tokens", self.new_token),
            web.get(REPO + "/actions/runs", self.workflows),
            web.get(run + "/jobs", self.jobs),
            web.post(run + "/rerun-failed-jobs", self.rerun),
            web.get(REPO + r"/actions/jobs/{job:\d+}/logs", self.log),
            web.put(queue, self.enqueue),
            web.get(queue + "/{uuid}", self.enqueued),
        ]

    async def app(self, request):
        self._require_the_app(request)
        return web.json_response({"slug": APP_SLUG})

    async def installation(self, request):
        self._require_the_app(request)
        return web.json_response({"id": 7, "app_slug": APP_SLUG})

    async def new_token(self, request):
        self._require_the_app(request)
        await self._body(request, "repositories")
        token, expiry = f"dummy-{secrets.token_hex(8)}", time.time() + self.hub.token_life_s
        self.hub.logins[token], self.hub.expiries[token] = f"{APP_SLUG}[bot]", expiry
        self.hub.scopes[token] = APP_PERMISSIONS
        at = datetime.fromtimestamp(expiry, UTC).isoformat()
        made = {"token": token, "expires_at": at, "permissions": APP_PERMISSIONS}
        return web.json_response(made, status=201)

    async def workflows(self, request):
        found = [run for run in self.hub.workflows if run["head_sha"] == request.query["head_sha"]]
        return self._page(request, found, "workflow_runs")

    async def jobs(self, request):
        suite = int(request.match_info["run"])
        latest = {r["name"]: r for r in self.hub.check_runs if r["check_suite"]["id"] == suite}
        jobs = [{key: r[key] for key in ("id", "name", "conclusion")} for r in latest.values()]
        return self._page(request, jobs, "jobs")

    async def rerun(self, request):
        [run] = (one for one in self.hub.workflows if one["id"] == int(request.match_info["run"]))
        if run["conclusion"] is None:
            raise refusal(web.HTTPForbidden, "This workflow is already running")
        self.hub.workflow(run["head_sha"], None)["run_attempt"] += 1
        return web.json_response({}, status=201)

    async def log(self, request):
        if (job := int(request.match_info["job"])) not in self.hub.logs:
            raise refusal(web.HTTPNotFound, "Not Found")
        raise web.HTTPFound(f"{self.hub.storage_url}/logs/{job}")

    async def enqueue(self, request):
        pull, asked = self._pull(request), await self._body(request, "sha", "merge_action")
        if pull.is_queued:
            return await self.enqueued(request)
        pull.is_queued = self._is_ready(pull) and asked["sha"] == self.hub.head(pull)
        details = {"message": "Merge request enqueued.", "uuid": secrets.token_hex(8)}
        return web.json_response({"status": "pending", "details": details}, status=202)

    async def enqueued(self, request):
        status = "enqueued" if self._pull(request).is_queued else "failed"
        return web.json_response({"status": status, "details": {"message": f"It is {status}."}})

    async def graphql(self, request):
        asked = await request.json()
        if "dequeuePullRequest" in asked["query"]:
            self.hub.numbered(int(asked["variables"]["id"].removeprefix("PR_"))).is_queued = False
            return web.json_response({"data": {"dequeuePullRequest": {}}})
        if "isInMergeQueue" not in asked["query"]:
            return await super().graphql(request)
        pull = self.hub.numbered(asked["variables"]["number"])
        state = "MERGED" if pull.merged else pull.state.upper()
        found = {"id": f"PR_{pull.number}", "isInMergeQueue": pull.is_queued, "state": state}
        return web.json_response({"data": {"repository": {"pullRequest": found}}})

    def _require_the_app(self, request):
        try:
            token = request.headers["Authorization"].removeprefix("Bearer ")
            claims = jwt.decode(token, self.hub.app_key, ["RS256"], issuer=APP_ID)
        except jwt.PyJWTError:
            raise refusal(web.HTTPUnauthorized, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise refusal(web.HTTPUnauthorized, "'Expiration time' claim is too far in the future")
