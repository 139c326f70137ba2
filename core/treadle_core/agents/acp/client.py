"""Treadle's side of the protocol: what it does with the agent's updates and requests.

It serves no file or terminal request, because those would act outside the sandbox.
"""

from decimal import Decimal

from acp import CLIENT_METHODS, RequestError, schema

from treadle_core.agents.protocol import AgentRun

_MOST_USD = 1_000_000
_MOST_CHARACTERS = 100_000


class Client:
    def __init__(self, agent_run: AgentRun) -> None:
        self.is_cancelling = False
        self._agent_run = agent_run
        self._charged: Decimal | None = None
        self._is_in_mid_line = False
        self._last_call = ("", "")
        self._message = ""

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        """The sandbox is the limit. Once is preferred, so that no tick leaves a standing rule."""
        offered = {option.kind: option.option_id for option in reversed(options)}
        chosen = offered.get("allow_once", offered.get("allow_always"))
        is_spent = not self._agent_run.apis and self._agent_run.costs.refusal()
        if chosen is None or self.is_cancelling or is_spent:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

    async def create_terminal(self, **_: object) -> None:
        """Left out like the rest, it would be answered with an empty success."""
        raise RequestError.method_not_found(CLIENT_METHODS["terminal_create"])

    async def session_update(self, update: object, **_: object) -> None:
        is_metered = bool(self._agent_run.apis)
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if text:
                self._agent_run.transcript.write(text)
                self._message = (self._message + text)[:_MOST_CHARACTERS]
                self._agent_run.on_message(self._message)
                self._is_in_mid_line = not text.endswith("\n")
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._message = ""
                self._show_call(update)
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency=currency)):
                if currency.upper() == "USD" and 0 <= amount <= _MOST_USD and not is_metered:
                    self._charge(Decimal(f"{amount:.8f}"))

    def write_line(self, line: str) -> None:
        self._agent_run.transcript.write("\n" * self._is_in_mid_line + f"{line}\n")
        self._is_in_mid_line = False

    def _charge(self, total: Decimal) -> None:
        """Reports are running totals. An agent that gives only one cannot be cut off in time."""
        if self._charged is None or total > self._charged:
            self._agent_run.costs.charge(total - (self._charged or 0), metered=bool(self._charged))
            self._charged = total

    def _show_call(self, call: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        subject = _subject(call)
        if not subject or (call.tool_call_id, subject) == self._last_call:
            return
        self._last_call = (call.tool_call_id, subject)
        kind = (call.kind or "other").replace("other", "tool").capitalize()
        self.write_line(self._agent_run.describe_call(kind, subject))


def _subject(call: schema.ToolCallStart | schema.ToolCallProgress) -> str:
    is_over = isinstance(call, schema.ToolCallProgress) and call.status in ("completed", "failed")
    if is_over or not call.title:
        return ""
    if not call.title.isidentifier():
        return call.title
    # The title is only the tool's name, and a pending call's arguments are yet to come.
    if call.status == "pending":
        return ""
    return call.locations[0].path if call.locations and call.kind != "execute" else call.title
