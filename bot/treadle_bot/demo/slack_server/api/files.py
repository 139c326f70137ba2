"""Downloads, and the three steps of an upload: ask for a URL, send the bytes, share the file."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from aiohttp import web
from pydantic import BeforeValidator, Field, PositiveInt

from treadle_bot.demo.slack_server.message import File, new_file_id
from treadle_bot.demo.slack_server.protocol import (
    BOT_USER,
    TEAM_ID,
    AppGrant,
    Json,
    Refusal,
    is_secret,
    new_secret,
)
from treadle_bot.demo.slack_server.workspace import SlackWorkspace
from .method import TIER_4, Arguments, Content, Method, decoded

MAX_SNIPPET_BYTES = 1024 * 1024
MAX_FILE_BYTES = 100 * 1024 * 1024
SIGN_IN = "<!DOCTYPE html><html><title>Slack</title><body>Sign in to your workspace</body></html>"


class Reservation(Arguments):
    filename: Annotated[str, Field(min_length=1)]
    length: PositiveInt
    snippet_type: str | None = None


class Uploaded(Arguments):
    id: str
    title: str | None = None


class Completion(Content):
    files: Annotated[list[Uploaded], Field(min_length=1), BeforeValidator(decoded)]
    channel_id: str | None = None
    thread_ts: str | None = None
    initial_comment: str = ""


@dataclass(frozen=True)
class Upload:
    name: str
    length: int
    secret: str = field(default_factory=new_secret)
    content: bytes | None = None


class Files:
    def __init__(self, workspace: SlackWorkspace, app: AppGrant) -> None:
        self._workspace = workspace
        self._app = app
        self._uploads: dict[str, Upload] = {}

    def methods(self) -> list[Method]:
        return [
            Method("files.info", self._info, "files:read", TIER_4),
            Method("files.getUploadURLExternal", self._reserve, "files:write", TIER_4),
            Method("files.completeUploadExternal", self._complete, "files:write", TIER_4),
        ]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/upload/{id}/{secret}", self._receive),
            web.get(f"/files-pri/{TEAM_ID}-{{id}}/download/{{name:.*}}", self._download),
        ]

    def _info(self, arguments: Json) -> Json:
        for file in (file for message in self._workspace.everything() for file in message.files):
            if file.id == arguments.get("file"):
                return {"file": file.as_json(self._workspace.origin)}
        raise Refusal("file_not_found")

    def _reserve(self, arguments: Json) -> Json:
        asked = Reservation.read(arguments)
        if asked.snippet_type and asked.length > MAX_SNIPPET_BYTES:
            raise Refusal("snippet_too_large")
        if asked.length > MAX_FILE_BYTES:
            raise Refusal("file_upload_size_restricted")
        file_id = new_file_id()
        upload = self._uploads[file_id] = Upload(asked.filename, asked.length)
        return {
            "file_id": file_id,
            "upload_url": f"{self._workspace.origin}/upload/{file_id}/{upload.secret}",
        }

    async def _receive(self, request: web.Request) -> web.Response:
        file_id = request.match_info["id"]
        upload = self._uploads.get(file_id)
        if upload is None or not is_secret(request.match_info["secret"], upload.secret):
            raise web.HTTPNotFound
        content = await request.clone(client_max_size=MAX_FILE_BYTES + 1).read()
        if len(content) != upload.length:
            raise web.HTTPBadRequest(text=f"Expected {upload.length} bytes, got {len(content)}")
        self._uploads[file_id] = replace(upload, content=content)
        return web.Response(text=f"OK - {len(content)}")

    def _complete(self, arguments: Json) -> Json:
        completion = Completion.read(arguments)
        files = [self._file(uploaded) for uploaded in completion.files]
        if completion.channel_id:
            channel = self._workspace.writable_by_bot(completion.channel_id)
            draft = self._workspace.draft(channel.id, BOT_USER, completion.thread_ts)
            comment = completion.initial_comment
            blocks = [] if comment else completion.blocks or []
            self._workspace.put(draft.changed(text=comment, blocks=blocks, files=files))
        for file in files:
            self._uploads.pop(file.id, None)
        return {"files": [file.as_json(self._workspace.origin) for file in files]}

    def _file(self, uploaded: Uploaded) -> File:
        upload = self._uploads.get(uploaded.id)
        if upload is None or upload.content is None:
            raise Refusal("file_not_found")
        title = uploaded.title or upload.name
        return File(id=uploaded.id, name=upload.name, title=title, content=upload.content)

    async def _download(self, request: web.Request) -> web.Response:
        """The file for the bot, and a sign-in page for anyone else."""
        is_bot = is_secret(
            request.headers.get("Authorization", ""), f"Bearer {self._app.bot_token}"
        )
        if not is_bot or "files:read" not in self._app.scopes:
            return _sign_in()
        for message in self._workspace.everything():
            for file in message.files:
                if file.id == request.match_info["id"]:
                    if not self._workspace.channels[message.channel].is_seen_by_bot:
                        return _sign_in()
                    return web.Response(body=file.content, headers=file.download_headers)
        raise web.HTTPNotFound


def _sign_in() -> web.Response:
    """With status 200, as Slack ends up answering, so a careless client saves it as the file."""
    return web.Response(text=SIGN_IN, content_type="text/html")
