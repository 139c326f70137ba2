"""`url_private_download`: a file for the bot, and a sign-in page for anyone else."""

from dataclasses import dataclass

from aiohttp import web

from treadle_bot.demo.slack_server.identity import TEAM_ID, AppGrant, is_secret
from treadle_bot.demo.slack_server.workspace import SlackWorkspace

SIGN_IN = "<!DOCTYPE html><html><title>Slack</title><body>Sign in to your workspace</body></html>"


@dataclass(frozen=True)
class Downloads:
    workspace: SlackWorkspace
    app: AppGrant

    def routes(self) -> list[web.RouteDef]:
        return [web.get(f"/files-pri/{TEAM_ID}-{{id}}/download/{{name:.*}}", self._serve)]

    async def _serve(self, request: web.Request) -> web.Response:
        bearer = request.headers.get("Authorization", "")
        if not is_secret(bearer, f"Bearer {self.app.bot_token}"):
            return _sign_in()
        if "files:read" not in self.app.scopes:
            return _sign_in()
        for message in self.workspace.everything():
            for file in message.files:
                if file.id == request.match_info["id"]:
                    if not self.workspace.channels[message.channel].is_seen_by_bot:
                        return _sign_in()
                    return web.Response(body=file.content, headers=file.download_headers)
        raise web.HTTPNotFound


def _sign_in() -> web.Response:
    """With status 200, as Slack ends up answering, so a careless client saves it as the file."""
    return web.Response(text=SIGN_IN, content_type="text/html")
