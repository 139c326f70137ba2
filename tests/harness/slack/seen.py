"""Messages and views of the local Slack, with what a person would see and hear of them."""

from copy import deepcopy

from tests.harness.slack import notifications
from treadle_bot.demo.slack_server.content.blocks import buttons_of, parse_blocks
from treadle_bot.demo.slack_server.content.layout import label, lay_out
from treadle_bot.demo.slack_server.content.views import Input, Select
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.view import SlackView


class SeenMessage(SlackMessage):
    @classmethod
    def of(cls, message):
        return cls.model_construct(**deepcopy(vars(message)))

    @property
    def shown(self):
        """What a person reads, button labels included: no marks, markup or entities."""
        return self.layout.shown

    @property
    def buttons(self):
        return _button_values(parse_blocks(self.blocks))

    @property
    def pings(self):
        """Whom Slack would notify: user ids, "here", "channel" and "everyone"."""
        return notifications.pings(self.text, parse_blocks(self.blocks), link_names=self.link_names)

    @property
    def unfurls(self):
        """Whether Slack could fetch a link in it."""
        return self.may_unfurl and notifications.has_link(self.text, parse_blocks(self.blocks))


class SeenView(SlackView):
    @classmethod
    def of(cls, view):
        return view and cls(
            *deepcopy((view.user, view.definition, view.id, view.hash, view.errors))
        )

    @property
    def shown(self):
        """What a person reads: the title, text, labels, initial values, hints and buttons."""
        title = label(getattr(self.shape, "title", None))
        lines = (line for block in self.shape.blocks for line in _lines_of(block))
        return "\n".join(filter(None, (title, *lines)))

    @property
    def buttons(self):
        return _button_values(self.shape.blocks)

    @property
    def options(self):
        return {
            key: [option.value for option in block.element.options]
            for key, block in self.inputs.items()
            if isinstance(block.element, Select)
        }


def _lines_of(block):
    if not isinstance(block, Input):
        return [lay_out("", [block]).shown]
    chosen = getattr(block.element, "initial_option", None)
    value = label(chosen.text) if chosen else block.element.initial
    return [label(block.label), value, label(block.hint)]


def _button_values(blocks):
    buttons = (button for block in blocks for button in buttons_of(block))
    return {button.action_id: button.value or "" for button in buttons if button.action_id}
