"""A strict stand-in for Slack on loopback, with a web page."""

from treadle_bot.demo.slack_server.api.router import ApiCall
from treadle_bot.demo.slack_server.delivery.transport import Ack, NotAcknowledged
from treadle_bot.demo.slack_server.file import File
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import FormRefused, Refusal
from treadle_bot.demo.slack_server.server import LocalSlack
from treadle_bot.demo.slack_server.view import SlackView

__all__ = [
    "Ack",
    "ApiCall",
    "File",
    "FormRefused",
    "LocalSlack",
    "NotAcknowledged",
    "Refusal",
    "SlackMessage",
    "SlackView",
]
