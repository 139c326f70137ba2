"""Fetches a post's files, and tells its author of those that are left out."""

from treadle_bot.slack.web import Web
from treadle_bot.views.parts import sentence
from treadle_core.engine.request import Attachment
from .message_context import download
from .replies import Replies
from .user_message import UserMessage


async def attachments_of(post: UserMessage, web: Web, replies: Replies) -> tuple[Attachment, ...]:
    attachments, complaints = await download(web, post.files)
    if complaints:
        replies.tell(post, sentence(" ".join(complaints)))
    return attachments
