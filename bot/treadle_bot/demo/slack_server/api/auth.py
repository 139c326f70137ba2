"""auth.test and apps.connections.open."""

from treadle_bot.demo.slack_server.api.method import TIER_3, Method
from treadle_bot.demo.slack_server.identity import BOT_ID, BOT_USER, TEAM_DOMAIN, TEAM_ID
from treadle_bot.demo.slack_server.protocol import Json


def auth_methods(origin: str, socket_url: str) -> list[Method]:
    identity: Json = {
        "url": f"{origin}/",
        "team": TEAM_DOMAIN,
        "team_id": TEAM_ID,
        "user": "treadle",
        "user_id": BOT_USER,
        "bot_id": BOT_ID,
        "is_enterprise_install": False,
    }
    return [
        Method("auth.test", lambda _: identity),
        Method("apps.connections.open", lambda _: {"url": socket_url}, None, TIER_3, "app"),
    ]
