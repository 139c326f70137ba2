"""The pieces that forms are made of."""

import re

from treadle_bot.slack.web import Json, SlackRejected, TryLater, Web
from treadle_core.errors import Refused
from treadle_core.text import head

MAX_INPUT_CHARACTERS = 3_000
_MAX_CHOICES = 100
MOST_TICKS, MOST_MONEY = "How many times the agent may run", "How much it may spend, in dollars"


async def open_form(web: Web, body: Json, view: Json) -> None:
    try:
        await web.call("views.open", trigger_id=body["trigger_id"], view=view)
    except (SlackRejected, TryLater):
        raise Refused("Slack would not open the form. Try again, or type `/loop help`.") from None


def typed_in(view: Json) -> dict[str, str]:
    return {name: _value(inputs["value"]) for name, inputs in view["state"]["values"].items()}


def complaint(refusal: Refused) -> str:
    """For below a field, where an option's name would mean nothing."""
    said = re.sub(r"^--[\w-]+ (?=needs)", "This ", str(refusal).replace("`", ""))
    return head(re.sub(r"^--max-\w+ (?=[$\d])", "", said), 1_000)


def _value(state: Json) -> str:
    return str(state.get("value") or (state.get("selected_option") or {}).get("value", "")).strip()


def field(name: str, label: str, element: Json, hint: str | None = None) -> Json:
    return {
        "type": "input",
        "block_id": name,
        "label": plain(label),
        "element": {**element, "action_id": "value"},
        "optional": name != "goal",
        **({"hint": plain(hint)} if hint else {}),
    }


def text_input(*, multiline: bool = False, placeholder: str | None = None, value: str = "") -> Json:
    hint = {"placeholder": plain(placeholder)} if placeholder else {}
    return {
        "type": "plain_text_input",
        "multiline": multiline,
        **hint,
        **({"initial_value": value} if value else {}),
    }


def select(names: list[str], chosen: list[str]) -> Json:
    listed = [name for name in dict.fromkeys([*chosen, *names]) if len(name) <= 75][:_MAX_CHOICES]
    options = [{"text": plain(name), "value": name} for name in listed]
    initial = {"initial_option": options[0]} if listed[0] in chosen else {}
    return {"type": "static_select", "options": options, **initial}


def plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}
