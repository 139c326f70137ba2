"""The doctor's checks of Slack. Only with `--live` does any of them post."""

import asyncio
from collections.abc import AsyncIterator, Iterator

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from treadle_bot.slack import manifest
from treadle_bot.slack.app import Installation, connect
from treadle_bot.slack.web import BAD_TOKEN, error_code
from treadle_core.admin.doctor.diagnosis import Diagnosis, failed, ok, skipped, warning
from treadle_core.config.settings import Settings
from .doctor_cards import try_cards

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "SLACK_SIGNING_SECRET"
_WHERE = {
    BOT_TOKEN: "the app's OAuth & Permissions page",
    APP_TOKEN: "Basic Information → App-Level Tokens, with the scope connections:write",
}
_FAILURES = (SlackApiError, aiohttp.ClientError, TimeoutError)


def examine_slack(settings: Settings, *, has_config: bool, is_live: bool) -> Iterator[Diagnosis]:
    if not settings.env.keys() & {BOT_TOKEN, APP_TOKEN, SIGNING_SECRET}:
        yield skipped("slack", "Not set up. `treadle init` does that. The terminal works without.")
        return
    if has_config and not settings.config.operators:
        detail = "There are no operators, so nobody in Slack may do anything."
        yield failed("slack operators", detail, "Give your member id to `treadle init`.")
    yield from asyncio.run(_ask(settings, is_live=is_live))


async def _ask(settings: Settings, *, is_live: bool) -> list[Diagnosis]:
    env = settings.env
    # With stand-ins for what is missing, so that the rest can still be tried.
    installation = Installation.find({BOT_TOKEN: "", APP_TOKEN: "", **env}, address=None)
    async with connect(installation) as web:
        bot = [finding async for finding in _bot_token(web.client)]
        app = await _app_token(web.client, installation)
        channels = [
            await _channel(web.client, channel, name)
            if bot[0].status == "ok"
            else skipped(f"channel {channel}", "It cannot be tried without a working bot token.")
            for name, project in settings.config.projects.items()
            for channel in project.channels
        ]
        is_possible = is_live and bot[0].status == "ok"
        cards = [one async for one in try_cards(web, settings)] if is_possible else []
    return [*bot, app, *channels, *cards]


async def _bot_token(client: AsyncWebClient) -> AsyncIterator[Diagnosis]:
    check = "slack bot token"
    if not client.token:
        yield failed(check, f"{BOT_TOKEN} is not set.", _copy(BOT_TOKEN))
        return
    try:
        identity = await client.auth_test()
    except _FAILURES as failure:
        yield _token_failure(check, BOT_TOKEN, failure)
        return
    if not identity.get("bot_id"):
        yield failed(check, f"{BOT_TOKEN} is a person's token, not a bot's.", _copy(BOT_TOKEN))
        return
    yield ok(check, f"@{identity['user']} in {identity['team']}")
    headers = {name.lower(): value for name, value in identity.headers.items()}
    yield _scopes(headers.get("x-oauth-scopes"))


def _scopes(header: str | None) -> Diagnosis:
    check = "slack scopes"
    if header is None:
        return skipped(check, "Slack's answer did not list them.")
    granted = {scope.strip() for scope in header.split(",")}
    missing = [scope for scope in manifest.SCOPES if scope not in granted]
    fix = "Add that under OAuth & Permissions → Bot Token Scopes, and reinstall the app."
    if {*missing} - manifest.OPTIONAL_SCOPES.keys():
        return failed(check, f"The app lacks {', '.join(missing)}.", fix)
    if missing:
        gains = " and ".join(dict.fromkeys(manifest.OPTIONAL_SCOPES[scope] for scope in missing))
        return warning(check, f"It works. With {' and '.join(missing)} it would gain {gains}.", fix)
    return ok(check, f"all {len(manifest.SCOPES)} are granted")


async def _app_token(client: AsyncWebClient, installation: Installation) -> Diagnosis:
    check = "slack app token"
    if not installation.app_token:
        if installation.signing_secret:
            return skipped(check, f"There is none, but {SIGNING_SECRET} is set for `serve --http`.")
        return failed(check, f"{APP_TOKEN} is not set.", _copy(APP_TOKEN))
    try:
        # Only asks for an address. A connection would take events away from a running server.
        await client.apps_connections_open(app_token=installation.app_token)
    except _FAILURES as failure:
        return _token_failure(check, APP_TOKEN, failure)
    return ok(check, "Socket Mode is open to it")


async def _channel(client: AsyncWebClient, channel: str, project: str) -> Diagnosis:
    check, invite = f"channel {channel}", "Type `/invite @Treadle` there"
    try:
        await client.conversations_history(channel=channel, limit=1)
    except _FAILURES as failure:
        match error := _cause(failure):
            case "not_in_channel":
                detail = "Treadle is not in it, and will try to join when a loop starts there."
                return warning(check, detail, f"{invite}.")
            case "channel_not_found":
                detail = "It does not exist, or is private and Treadle is not in it."
                return failed(check, detail, f"{invite}, or correct projects.{project}.channels.")
            case "missing_scope":
                return failed(check, "Treadle may not read it.", "Grant the scopes named above.")
            case _:
                return failed(check, f"It could not be read ({error}).", "Try again in a minute.")
    return ok(check, f"Treadle is in it, for {project}")


def _token_failure(check: str, variable: str, failure: Exception) -> Diagnosis:
    error = _cause(failure)
    if error in BAD_TOKEN or error == "missing_scope":
        return failed(check, f"Slack refused {variable} ({error}).", _copy(variable))
    fix = "Check this machine's network and proxy, and SLACK_API_URL if it is set."
    return failed(check, f"Slack could not be asked ({error}).", fix)


def _cause(failure: Exception) -> str:
    if isinstance(failure, SlackApiError):
        return error_code(failure) or "the answer was not Slack's"
    return str(failure) or "no answer"


def _copy(variable: str) -> str:
    return f"Copy it from {_WHERE[variable]}, and give it to `treadle init`."
