"""views.open and views.publish."""

import json
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from treadle_bot.demo.slack_server.api.method import TIER_4, Arguments, Method, decoded
from treadle_bot.demo.slack_server.api.triggers import Triggers
from treadle_bot.demo.slack_server.content.views import parse_view
from treadle_bot.demo.slack_server.identity import USER_ID
from treadle_bot.demo.slack_server.protocol import Json, Refusal
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import SlackWorkspace

MAX_VIEW_BYTES = 250_000


class Showing(Arguments):
    view: Annotated[Json, BeforeValidator(decoded)]

    def checked(self, kind: str) -> Json:
        if parse_view(self.view).type != kind:
            messages = [f"[ERROR] must be {kind} [/view/type]"]
            raise Refusal("invalid_arguments", response_metadata={"messages": messages})
        if len(json.dumps(self.view)) > MAX_VIEW_BYTES:
            raise Refusal("view_too_large")
        return self.view


class Opening(Showing):
    trigger_id: str


class Publication(Showing):
    user_id: Annotated[str, Field(pattern=f"^{USER_ID}$")]
    hash: str | None = None


@dataclass(frozen=True)
class Views:
    workspace: SlackWorkspace
    triggers: Triggers

    def methods(self) -> list[Method]:
        return [
            Method("views.open", self._open, None, TIER_4),
            Method("views.publish", self._publish, None, TIER_4),
        ]

    def _open(self, arguments: Json) -> Json:
        opening = Opening.read(arguments)
        definition = opening.checked("modal")
        view = SlackView(self.triggers.redeem(opening.trigger_id), definition)
        return {"view": self.workspace.show(view).as_json()}

    def _publish(self, arguments: Json) -> Json:
        publication = Publication.read(arguments)
        view = SlackView(publication.user_id, publication.checked("home"))
        if old := self.workspace.homes.get(view.user):
            if publication.hash not in (None, old.hash):
                raise Refusal("hash_conflict")
            view = replace(view, id=old.id)
        return {"view": self.workspace.show(view).as_json()}
