"""What else a message brings to the agent: its files, and the thread around it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from urllib.parse import urlsplit
from xml.sax.saxutils import escape

import aiohttp

from treadle_bot.slack.web import Json, SlackRejected, TryLater, Web
from treadle_core.engine.request import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, Attachment
from treadle_core.jobs.markdown import quotation
from treadle_core.text import head
from .user_message import UserMessage, as_typed, files_of

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SLACK_HOSTS = ("files.slack.com", "files.slack-gov.com")
_MAX_QUOTED_MESSAGES = 1_000
_MAX_FORWARDED_CHARACTERS = 5_000
# Or a few plans would leave no room in the quotation for what people said.
_MAX_RICH_CHARACTERS = 3_000


class Unusable(Exception):
    pass


async def download(web: Web, files: Sequence[Json]) -> tuple[tuple[Attachment, ...], list[str]]:
    """The files that can go to an agent, and a sentence on each of the others."""
    attachments, complaints = [], []
    for place, file in enumerate(files):
        name = file.get("name") or "file"
        try:
            if file.get("file_access") == "check_file_info":
                file = await _looked_up(web, file)
                name = file.get("name") or name
            if place >= MAX_ATTACHMENTS:
                raise Unusable(f"a message may bring {MAX_ATTACHMENTS} files at most")
            attachments.append(Attachment(name=name, content=await _content(web, file)))
        except Unusable as why:
            complaints.append(f"“{name[:80]}” was left out: {why}.")
    return tuple(attachments), complaints


async def _looked_up(web: Web, stub: Json) -> Json:
    """In a shared channel, an event has only a file's id."""
    try:
        return dict((await web.call("files.info", file=stub["id"]))["file"])
    except SlackRejected:
        raise Unusable("Slack would not hand it over") from None


async def _content(web: Web, file: Json) -> bytes:
    url = file.get("url_private_download", "")
    place, api = urlsplit(url), urlsplit(web.client.base_url)
    # The token goes along, and a file that lives elsewhere may name any address.
    if place[:2] not in (api[:2], *(("https", host) for host in _SLACK_HOSTS)):
        raise Unusable("it is not stored in Slack")
    if file.get("size", 0) > MAX_ATTACHMENT_BYTES:
        raise Unusable("it is larger than 5 MB")
    try:
        headers = {"Authorization": f"Bearer {web.client.token}"}
        async with web.session.get(url, headers=headers) as response:
            is_a_page = response.content_type == "text/html"
            is_sign_in_page = is_a_page and file.get("mimetype") != "text/html"
            if 400 <= response.status < 429 or (response.ok and is_sign_in_page):
                raise Unusable("Slack would not hand it over")
            response.raise_for_status()
            content = await response.read()
    except (aiohttp.ClientError, TimeoutError) as failure:
        raise TryLater(f"download: {type(failure).__name__}") from None
    if file.get("mimetype") not in _IMAGES and b"\0" in content:
        raise Unusable("only images and text files in UTF-8 reach the agent")
    return content


async def read_thread(
    web: Web, channel: str, root: str, *, before: str | None = None
) -> list[Json]:
    """Empty if it cannot be read."""
    messages: dict[str, Json] = {}
    with suppress(SlackRejected, TryLater):
        async for message in web.messages(channel, root, oldest=0):
            if len(messages) == _MAX_QUOTED_MESSAGES or (before and message["ts"] >= before):
                break
            messages[message["ts"]] = message
    return [*messages.values()]


def quote_all(messages: Sequence[Json]) -> str:
    return "\n\n".join(filter(None, map(quote, messages)))


def files_above(
    post: UserMessage, thread: Sequence[Json], has_heard: Callable[[str], bool]
) -> list[Json]:
    """Newest first, back to the last message that Treadle took: "can you fix this?" means them."""
    others = [one for one in thread if one.get("user") != post.bot.user]
    if not any(map(files_of, others)):
        return []
    unheard = takewhile(lambda one: not has_heard(f"{post.channel}:{one['ts']}"), reversed(others))
    return [file for message in unheard for file in files_of(message)]


def forwarded_in(post: UserMessage) -> str:
    quotes = (
        quote({"username": one.get("author_name"), "attachments": [one]}) for one in post.forwarded
    )
    return "\n\n".join(filter(None, quotes))


def said_in(post: UserMessage) -> str:
    """What it forwards is marked as someone else's words."""
    forwarded = head(forwarded_in(post), _MAX_FORWARDED_CHARACTERS)
    return f"{post.text}\n\n{quotation(forwarded)}".strip() if forwarded else post.text


def quote(message: Json) -> str:
    """Alerts often have all their words in attachments or blocks."""
    attached = [text for each in message.get("attachments", ()) for text in _attached(each)]
    files = [f"(a file, {file.get('name', 'with no name')})" for file in message.get("files", ())]
    # A person's `text` is their rich text again, while an app's is often only a summary.
    rich = map(_rich_text, message.get("blocks", ()) if message.get("bot_id") else ())
    shown = head("\n".join(filter(None, rich)), _MAX_RICH_CHARACTERS)
    parts = [message.get("text"), *attached, *_in_blocks(message), shown, *files]
    text = as_typed("\n".join(dict.fromkeys(filter(None, parts))))
    author = message.get("user") or message.get("username") or "an app"
    return f"{author}: {text}" if text else ""


def _attached(attachment: Json) -> list[str | None]:
    found = [
        *(attachment.get(key) for key in ("pretext", "title", "text")),
        *(field.get(key) for field in attachment.get("fields", ()) for key in ("title", "value")),
        *_in_blocks(attachment),
    ]
    return found if any(found) else [attachment.get("fallback")]


def _in_blocks(holder: Json) -> list[str]:
    return [
        piece["text"]
        for block in holder.get("blocks", ())
        if block.get("type") in ("section", "header")
        for piece in (block.get("text"), *block.get("fields", ()))
        if piece
    ]


def _rich_text(element: Json) -> str:
    """Escaped, as all other text from Slack is."""
    if element.get("type") in ("text", "link"):
        return escape(element.get("text") or element.get("url", ""))
    if not element.get("type", "").startswith("rich_text"):
        return ""
    between = "\n" if element["type"] in ("rich_text", "rich_text_list") else ""
    return between.join(map(_rich_text, element.get("elements", ())))
