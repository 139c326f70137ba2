"""`doctor --live`: whether Slack takes Treadle's cards as the local Slack does."""

from collections.abc import AsyncIterator

from treadle_bot.slack.blocks import NO_UNFURL, Drawing
from treadle_bot.slack.web import Json, SlackRejected, TryLater, Web
from treadle_bot.views.samples import samples
from treadle_core.admin.doctor.diagnosis import Diagnosis, failed, ok, skipped
from treadle_core.config.settings import Settings

_REPORT = "Treadle has been tried only on a stand-in for Slack, so please report this."


async def try_cards(web: Web, settings: Settings) -> AsyncIterator[Diagnosis]:
    messages = {name: Drawing(settings.mask).message(view) for name, view in samples().items()}
    yield await _validate(web, messages)
    if user := next((one for one in settings.config.operators if not one.startswith("S")), None):
        yield await _post_update_and_delete(web, user, [*messages.values()])
    else:
        yield skipped("slack post", "`operators` names no person, whose DM could take a card.")


async def _validate(web: Web, messages: dict[str, Json]) -> Diagnosis:
    check, refused = "slack cards", list[str]()
    for name, message in messages.items():
        try:
            await web.call("blocks.validate", blocks=message["blocks"])
        except SlackRejected as refusal:
            if not refusal.error.startswith("invalid_"):
                return skipped(check, f"Slack does not offer to validate them ({refusal.error}).")
            refused.append(f"{name} ({refusal.error})")
        except TryLater as failure:
            return failed(check, f"Slack could not be asked ({failure}).", "Try again in a minute.")
    if refused:
        return failed(check, f"Slack refuses these: {', '.join(refused)}.", _REPORT)
    return ok(check, f"Slack accepts all {len(messages)} kinds of card and post")


async def _post_update_and_delete(web: Web, user: str, messages: list[Json]) -> Diagnosis:
    check = "slack post"
    try:
        channel = await web.dm_of(user)
        ts = (await web.call("chat.postMessage", channel=channel, **messages[0], **NO_UNFURL))["ts"]
        try:
            await web.call("chat.update", channel=channel, ts=ts, **messages[1])
        finally:
            await web.call("chat.delete", channel=channel, ts=ts)
    except (SlackRejected, TryLater) as failure:
        return failed(check, f"A card in the DM of {user} failed at {failure}.", _REPORT)
    return ok(check, f"a card was posted, updated and deleted in the DM of {user}")
