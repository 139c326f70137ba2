"""The app's manifest, which ships inside the package."""

from importlib.resources import files
from urllib.parse import quote

import yaml

TEXT = (files(__package__) / "manifest.yml").read_text("utf-8")
_MANIFEST = yaml.safe_load(TEXT)

SCOPES: list[str] = _MANIFEST["oauth_config"]["scopes"]["bot"]
# Treadle works without these, and each says what it adds.
OPTIONAL_SCOPES = dict.fromkeys(
    ["channels:read", "groups:read"], "a warning before `/loop` posts in a shared channel"
)
EVENTS: list[str] = _MANIFEST["settings"]["event_subscriptions"]["bot_events"]
SHORTCUTS: dict[str, str] = {
    one["callback_id"]: one["name"] for one in _MANIFEST["features"]["shortcuts"]
}
CREATE_APP_LINK = f"https://api.slack.com/apps?new_app=1&manifest_yaml={quote(TEXT, safe='')}"
