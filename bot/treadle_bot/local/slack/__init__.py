"""A strict stand-in for Slack on loopback, with a web page."""

from treadle_bot.local.slack.api.gateway import Call
from treadle_bot.local.slack.delivery.transport import Ack, NotAcknowledged
from treadle_bot.local.slack.file import File
from treadle_bot.local.slack.message import Message
from treadle_bot.local.slack.protocol import FormRefused, Refusal
from treadle_bot.local.slack.server import LocalSlack
from treadle_bot.local.slack.view import View

__all__ = [
    "Ack",
    "Call",
    "File",
    "FormRefused",
    "LocalSlack",
    "Message",
    "NotAcknowledged",
    "Refusal",
    "View",
]
