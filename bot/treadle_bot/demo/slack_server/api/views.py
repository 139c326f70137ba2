"""views.open and views.publish, and the triggers that allow a modal to open."""

import json
import time
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from treadle_bot.demo.slack_server.content.views import parse_view
from treadle_bot.demo.slack_server.protocol import USER_ID, Json, Refusal, new_secret
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import SlackWorkspace
from .method import TIER_4, Arguments, Method, decoded

TRIGGER_LIFETIME_SECONDS = 3.0
REMEMBERED_TRIGGERS = 1000
MAX_VIEW_BYTES = 250_000


@dataclass
class Trigger:
    user: str
    used: bool = False
    issued: float = field(default_factory=time.monotonic)


class Triggers:
    """A `trigger_id` lets the app open one modal, just after a person has acted."""

    def __init__(self) -> None:
        self._issued: dict[str, Trigger] = {}

    def issue(self, user: str) -> str:
        if len(self._issued) >= REMEMBERED_TRIGGERS:
            del self._issued[next(iter(self._issued))]
        trigger_id = new_secret()
        self._issued[trigger_id] = Trigger(user)
        return trigger_id

    def redeem(self, trigger_id: str) -> str:
        """Use it up, and return the person who acted."""
        trigger = self._issued.get(trigger_id)
        if trigger is None:
            raise Refusal("invalid_trigger_id")
        if trigger.used:
            raise Refusal("exchanged_trigger_id")
        if time.monotonic() - trigger.issued >= TRIGGER_LIFETIME_SECONDS:
            raise Refusal("expired_trigger_id")
        trigger.used = True
        return trigger.user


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
