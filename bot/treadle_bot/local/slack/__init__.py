"""A strict stand-in for Slack on loopback, with a web page."""

from treadle_bot.local.slack.api.gateway import Call
from treadle_bot.local.slack.delivery.transport import Ack, NotAcknowledged
from treadle_bot.local.slack.message import File, Message
from treadle_bot.local.slack.protocol import Refusal
from treadle_bot.local.slack.server import LocalSlack

__all__ = ["Ack", "Call", "File", "LocalSlack", "Message", "NotAcknowledged", "Refusal"]
