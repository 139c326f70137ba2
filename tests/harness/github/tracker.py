"""The endpoints for issues, and for reviewing other people's pull requests."""

import re

from aiohttp import web

from tests.harness.github.hub import NAME, user
from tests.harness.github.rest import REPO, Rest, invalid, refusal


class Tracker(Rest):
    def routes(self):
        issue, pull = (REPO + rf"/{kind}/{{number:\d+}}" for kind in ("issues", "pulls"))
        comment = REPO + r"/issues/comments/{id:\d+}"
        return [
            *super().routes(),
            web.post("/api/graphql", self.graphql),
            web.get(REPO + "/issues", self.list_issues),
            web.get(issue, self.get_issue),
            web.get(issue + "/events", self.events),
            web.post(issue + "/labels", self.add_labels),
            web.delete(issue + "/labels/{name}", self.remove_label),
            web.post(issue + "/comments", self.comment),
            web.patch(comment, self.edit_comment),
            web.delete(comment, self.delete_comment),
            web.get(pull + "/files", self.files),
            web.post(pull + "/reviews", self.review),
        ]

    async def list_issues(self, request):
        wanted = set(filter(None, request.query.get("labels", "").lower().split(",")))
        found = [
            self._issue(one)
            for one in sorted((*self.hub.issues, *self.hub.pulls), key=lambda one: one.number)
            if one.state == request.query.get("state", "open")
            and wanted <= {name.lower() for name in getattr(one, "labels", ())}
        ]
        return self._page(
            request, found if request.query.get("direction") == "asc" else found[::-1]
        )

    async def get_issue(self, request):
        return web.json_response(self._issue(self._pull(request)))

    async def graphql(self, request):
        """An issue's last edit. GraphQL reports a failure with the status 200."""
        asked = (await self._body(request, "query", "variables"))["variables"]
        issue = self.hub.numbered(asked["number"])
        if f"{asked['owner']}/{asked['name']}" != NAME or issue.last_edit is None:
            errors = [{"type": "FORBIDDEN", "message": "Resource not accessible"}]
            return web.json_response({"data": {"repository": None}, "errors": errors})
        return web.json_response({"data": {"repository": {"issue": issue.last_edit}}})

    async def events(self, request):
        return self._page(request, [*self._pull(request).events])

    async def add_labels(self, request):
        for name in (await self._body(request, "labels"))["labels"]:
            self.hub.label(self._pull(request), name, self._login(request))
        return web.json_response([])

    async def remove_label(self, request):
        issue, name = self._pull(request), request.match_info["name"]
        if name not in issue.labels:
            raise refusal(web.HTTPNotFound, "Label does not exist")
        if name in ("needs-human", "stuck"):
            self.hub.violations.append(f"Treadle cleared {name}")
        self.hub.label(issue, name, self._login(request), "unlabeled")
        return web.json_response([])

    async def comment(self, request):
        body = (await self._body(request, "body"))["body"]
        said = self.hub.say(self._pull(request), self._login(request), body)
        return web.json_response(said, status=201)

    async def edit_comment(self, request):
        _, said = self._comment(request)
        said["body"] = (await self._body(request, "body"))["body"]
        return web.json_response(said)

    async def delete_comment(self, request):
        issue, said = self._comment(request)
        issue.said["comments"].remove(said)
        return web.Response(status=204)

    async def files(self, request):
        return self._page(request, self._files(self._pull(request)))

    async def review(self, request):
        pull = self._pull(request)
        asked = await self._body(request, "commit_id", "event", "body", "comments")
        patches = {file["filename"]: file["patch"] for file in self._files(pull)}
        for one in asked["comments"]:
            sign = "-" if one["side"] == "LEFT" else r"\+"
            hunks = re.findall(rf"(?m)^@@.*? {sign}(\d+)(?:,(\d+))? ", patches.get(one["path"], ""))
            if not any(int(at) <= one["line"] < int(at) + int(n or 1) for at, n in hunks):
                raise invalid("Line could not be resolved")
        said = self.hub.say(pull, self._login(request), asked.pop("body"), "reviews", **asked)
        return web.json_response(said)

    def _files(self, pull):
        span = ("diff", "-M", f"{pull.base}...{self.hub.head(pull)}")
        statuses = {"A": "added", "D": "removed", "M": "modified", "R": "renamed"}
        listed = (line.split("\t") for line in self.hub.git(*span, "--name-status").splitlines())
        return [
            {
                "filename": paths[-1],
                "status": statuses[how[0]],
                "patch": self.hub.git(*span, "--", *paths),
            }
            for how, *paths in listed
        ]

    def _comment(self, request):
        for issue in (*self.hub.issues, *self.hub.pulls):
            for said in issue.said["comments"]:
                if said["id"] == int(request.match_info["id"]):
                    return issue, said
        raise refusal(web.HTTPNotFound, "Not Found")

    def _issue(self, one):
        labels = [{"name": name} for name in getattr(one, "labels", ())]
        facts = {"number": one.number, "title": one.title, "body": one.body, "state": one.state}
        facts |= {"labels": labels, "user": user(one.author)}
        return facts | ({"pull_request": {}} if one in self.hub.pulls else {})
