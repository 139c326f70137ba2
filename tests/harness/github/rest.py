"""The endpoints of the REST API that Treadle uses."""

import json

from aiohttp import web

from tests.harness.github.hub import NAME, OWNER, Pull, user

REPO = f"/api/v3/repos/{NAME}"


def refusal(kind, message, headers=None, **more):
    text = json.dumps({"message": message, **more})
    return kind(text=text, content_type="application/json", headers=headers)


def invalid(message):
    errors = [{"resource": "PullRequest", "code": "custom", "message": message}]
    return refusal(web.HTTPUnprocessableEntity, "Validation Failed", errors=errors)


class Rest:
    def __init__(self, hub):
        self.hub = hub

    def routes(self):
        pull = REPO + r"/pulls/{number:\d+}"
        return [
            web.get("/api/v3/user", self.user),
            web.get(REPO, self.repository),
            web.get(REPO + "/collaborators/{login}/permission", self.permission),
            web.get(REPO + "/pulls", self.list_pulls),
            web.post(REPO + "/pulls", self.create_pull),
            web.get(pull, self.get_pull),
            web.patch(pull, self.update_pull),
            web.put(pull + "/merge", self.merge),
            web.get(pull + "/reviews", self.said("reviews")),
            web.get(pull + "/comments", self.said("lines")),
            web.get(REPO + r"/issues/{number:\d+}/comments", self.said("comments")),
            web.get(REPO + "/commits/{sha}/check-runs", self.check_runs),
            web.get(REPO + "/commits/{sha}/status", self.status),
            web.post(REPO + "/statuses/{sha}", self.add_status),
            web.post(pull + r"/comments/{id:\d+}/replies", self.reply),
            web.get(REPO + "/rules/branches/{branch}", self.rules),
        ]

    async def user(self, request):
        return web.json_response({"login": self._login(request), "type": "User"})

    async def repository(self, request):
        may_push = self.hub.permissions.get(self._login(request)) == "write"
        return web.json_response({"full_name": NAME, "permissions": {"push": may_push}})

    async def permission(self, request):
        if not (permission := self.hub.permissions.get(request.match_info["login"])):
            raise refusal(web.HTTPNotFound, "Not Found")
        return web.json_response({"permission": permission})

    async def list_pulls(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head", "")
        found = [
            self._brief(pull)
            for pull in reversed(self.hub.pulls)
            if state in ("all", pull.state)
            and (":" not in head or head == f"{OWNER}:{pull.branch}")
        ]
        return self._page(
            request, found[::-1] if request.query.get("direction") == "asc" else found
        )

    async def create_pull(self, request):
        asked = await self._body(request, "title", "body", "head", "base", "draft")
        if not (self.hub.tip(asked["head"]) and self.hub.tip(asked["base"])):
            raise invalid("The head or the base is invalid.")
        if any(pull.branch == asked["head"] and pull.state == "open" for pull in self.hub.pulls):
            raise invalid(f"A pull request already exists for {OWNER}:{asked['head']}.")
        if not self.hub.git("rev-list", f"{asked['base']}..{asked['head']}"):
            raise invalid("No commits between the base and the head.")
        number = self.hub.next_number()
        pull = Pull(number, asked["head"], asked["base"], asked["title"], asked["body"])
        pull.draft, pull.author = asked["draft"], self._login(request)
        self.hub.pulls.append(pull)
        return web.json_response(self._whole(pull), status=201)

    async def get_pull(self, request):
        return web.json_response(self._whole(self._pull(request)))

    async def update_pull(self, request):
        pull = self._pull(request)
        pull.body = (await self._body(request, "body"))["body"]
        return web.json_response(self._whole(pull))

    async def merge(self, request):
        pull, asked = self._pull(request), await self._body(request, "sha", "merge_method")
        is_linear = self.hub.has_rule("required_linear_history")
        is_allowed = not (is_linear and asked["merge_method"] == "merge")
        if not (is_allowed and self._is_ready(pull)) or self.hub.has_rule("merge_queue"):
            return web.json_response({"message": "Pull Request is not mergeable"}, status=405)
        if asked["sha"] != self.hub.head(pull):
            raise refusal(web.HTTPConflict, "Head branch was modified.")
        return web.json_response(
            {"merged": True, "sha": self.hub.merge(pull, asked["merge_method"])}
        )

    def said(self, where):
        async def answer(request):
            return self._page(request, [*self._pull(request).said[where]])

        return answer

    async def check_runs(self, request):
        runs = [run for run in self.hub.check_runs if run["head_sha"] == request.match_info["sha"]]
        return self._page(
            request,
            [*{(r["check_suite"]["id"], r["name"]): r for r in runs}.values()],
            "check_runs",
        )

    async def status(self, request):
        found = [each for each in self.hub.statuses if each["sha"] == request.match_info["sha"]]
        latest = {s["context"]: {key: s[key] for key in s if key != "sha"} for s in found}
        return self._page(request, [*latest.values()], "statuses")

    async def add_status(self, request):
        asked = await self._body(request, "state", "context", "description")
        if len(asked["description"]) > 140:
            raise invalid("The description is too long.")
        self.hub.status(request.match_info["sha"], **asked)
        return web.json_response(asked, status=201)

    async def reply(self, request):
        pull, first = self._pull(request), int(request.match_info["id"])
        threads = {one["id"]: one for one in pull.said["lines"] if "in_reply_to_id" not in one}
        if first not in threads:
            raise refusal(web.HTTPNotFound, "Not Found")
        body, where = (await self._body(request, "body"))["body"], threads[first]["path"]
        login = self._login(request)
        said = self.hub.say(pull, login, body, "lines", in_reply_to_id=first, path=where)
        return web.json_response(said, status=201)

    async def rules(self, request):
        return self._page(request, self.hub.rules * (request.match_info["branch"] == "main"))

    def _is_ready(self, pull):
        is_open = pull.state == "open" and not pull.draft
        return is_open and self.hub.mergeable_state(pull) == "clean"

    def _login(self, request):
        return self.hub.logins[request.headers["Authorization"].split()[1]]

    def _pull(self, request):
        if not (found := self.hub.numbered(int(request.match_info["number"]))):
            raise refusal(web.HTTPNotFound, "Not Found")
        return found

    async def _body(self, request, *keys):
        asked = await request.json()
        if asked.keys() != {*keys}:
            raise invalid(f"It takes exactly {keys}.")
        if len(asked.get("body", "")) > 65_536 or len(asked.get("title", "")) > 256:
            raise invalid("The title or the body is too long.")
        return asked

    def _brief(self, pull):
        """As in a list, which says nothing of whether it can be merged."""
        return {
            "number": pull.number,
            "html_url": f"{self.hub.url}/{NAME}/pull/{pull.number}",
            "state": pull.state,
            "body": pull.body,
            "merged_at": "2026-01-01T00:00:00Z" if pull.merged else None,
            "title": pull.title,
            "user": user(pull.author),
            "draft": pull.draft,
            "merge_commit_sha": pull.merge_commit,
            "head": {
                "ref": pull.branch,
                "sha": self.hub.head(pull),
                "repo": {"full_name": pull.repository},
            },
            "base": {"ref": pull.base, "sha": self.hub.tip(pull.base)},
        }

    def _whole(self, pull):
        state = self.hub.mergeable_state(pull) if pull.state == "open" else "unknown"
        mergeable = None if state == "unknown" else state != "dirty"
        return self._brief(pull) | {"mergeable": mergeable, "mergeable_state": state}

    def _page(self, request, items, under=None):
        size = min(int(request.query.get("per_page", 30)), self.hub.page_size)
        page = int(request.query.get("page", 1))
        shown = items[(page - 1) * size : page * size]
        link = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
        return web.json_response(
            {"total_count": len(items), under: shown} if under else shown,
            headers={"Link": link} if page * size < len(items) else {},
        )
