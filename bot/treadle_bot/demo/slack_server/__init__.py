"""A strict stand-in for Slack on loopback, with a web page."""

from treadle_bot.demo.slack_server.delivery.dispatcher import NotAcknowledged
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import FormRefused, Refusal
from treadle_bot.demo.slack_server.server import LocalSlack
from treadle_bot.demo.slack_server.view import SlackView

__all__ = ["FormRefused", "LocalSlack", "NotAcknowledged", "Refusal", "SlackMessage", "SlackView"]
