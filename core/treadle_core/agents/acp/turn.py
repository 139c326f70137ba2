"""One turn of the protocol: the handshake, a fresh session, its model, and the prompt."""

from contextlib import suppress
from importlib.metadata import version
from typing import cast, get_args

import acp
from acp import schema
from pydantic import ValidationError

from treadle_core.agents.protocol import AgentRun, reported_fault
from treadle_core.effort import Effort
from treadle_core.errors import Refused
from treadle_core.loop.outcomes import AgentEnd, Crashed, Failed, Returned
from treadle_core.text import head, nearest, one_line
from .client import Client
from .program import Program

_TREADLE = schema.Implementation(name="treadle", version=version("treadle"))
# Claude Code's adapter sends these same kinds as `errorKind`, under a general code.
_KIND_OF_CODE = {
    acp.RequestError.auth_required().code: "authentication_failed",
    acp.RequestError.quota_exceeded().code: "rate_limit",
    429: "rate_limit",
    acp.RequestError.overloaded().code: "server_error",
}


class Turn:
    def __init__(self, program: Program, client: Client, agent_run: AgentRun) -> None:
        self._connection = acp.connect_to_agent(cast(acp.Client, client), program)
        self._client = client
        self._agent_run = agent_run
        self._prompted_session: str | None = None

    async def take(self) -> AgentEnd | None:
        """None if the program fell silent first."""
        try:
            return await self._prompt(await self._open_session())
        except Refused as refusal:
            return Failed(cause="agent", detail=str(refusal))
        except acp.RequestError as error:
            return _diagnose(error)
        except ValidationError as error:
            return Crashed(detail=f"Its {error.title} does not follow the Agent Client Protocol.")
        except ConnectionError:
            return None
        finally:
            await self._connection.close()

    async def cancel(self) -> bool:
        """False if the prompt is not out yet, so that there is no last report to wait for."""
        self._client.is_cancelling = True
        if self._prompted_session is None:
            return False
        try:
            await self._connection.cancel(self._prompted_session)
        except ConnectionError:
            return False
        return True

    async def _open_session(self) -> str:
        handshake = await self._connection.initialize(acp.PROTOCOL_VERSION, client_info=_TREADLE)
        if handshake.protocol_version != acp.PROTOCOL_VERSION:
            raise Refused(
                f"The agent speaks version {handshake.protocol_version} of the Agent Client "
                f"Protocol, and Treadle speaks version {acp.PROTOCOL_VERSION}."
            )
        cwd = self._agent_run.sandbox.inside(self._agent_run.sandbox.cwd)
        others = [str(path) for path in self._agent_run.folders if path != cwd]
        servers = [
            schema.McpServerStdio(name=name, command=command[0], args=[*command[1:]], env=[])
            for name, command in self._agent_run.mcp_servers.items()
        ]
        session = await self._connection.new_session(
            str(cwd), others if _takes_more_folders(handshake) else None, [*servers]
        )
        if self._agent_run.model:
            option, value = _choose_model(session, self._agent_run.model)
            await self._connection.set_config_option(option, session.session_id, value)
        if effort := self._agent_run.effort:
            await self._set_effort(session, effort)
        return session.session_id

    async def _set_effort(self, session: schema.NewSessionResponse, effort: str) -> None:
        """Or the highest below it. It may be a default that was meant for another agent."""
        levels = get_args(Effort)
        for option in session.config_options or ():
            is_a_choice = isinstance(option, schema.SessionConfigOptionSelect)
            if option.category != "thought_level" or not is_a_choice:
                continue
            for level in levels[levels.index(effort) :: -1]:
                with suppress(Refused):
                    value = _value_for(level, cast(schema.SessionConfigOptionSelect, option))
                    await self._connection.set_config_option(option.id, session.session_id, value)
                    return
        self._client.write_line(f"This agent offers no effort “{effort}”, and uses its usual one.")

    async def _prompt(self, session: str) -> AgentEnd:
        self._prompted_session = session
        text = schema.TextContentBlock(type="text", text=str(self._agent_run.prompt))
        match (await self._connection.prompt(session, [text])).stop_reason:
            case "refusal":
                return Crashed(detail="The agent refused the prompt.")
            case "cancelled":
                return Crashed(detail="The agent cancelled its own turn.")
            case _:
                return Returned()


def _takes_more_folders(handshake: schema.InitializeResponse) -> bool:
    abilities = handshake.agent_capabilities and handshake.agent_capabilities.session_capabilities
    return abilities is not None and abilities.additional_directories is not None


def _choose_model(session: schema.NewSessionResponse, model: str) -> tuple[str, str]:
    """The id of the session's option for its model, and the value that names this one."""
    for option in session.config_options or ():
        is_for_the_model = "model" in (option.category, option.id)
        if is_for_the_model and isinstance(option, schema.SessionConfigOptionSelect):
            return option.id, _value_for(model, option)
    raise Refused(
        f"The agent offers no choice of model, so it cannot use “{model}”. Choose the model in "
        "the agent's own settings, and start a loop with no --model and none in config.toml."
    )


def _value_for(model: str, option: schema.SessionConfigOptionSelect) -> str:
    choices = [
        choice
        for entry in option.options
        for choice in (
            entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]
        )
    ]
    values = [choice.value for choice in choices]
    spellings = {choice.name.lower(): choice.value for choice in reversed(choices)}
    spellings |= {value.lower(): value for value in values}
    if model.lower() in spellings:
        return spellings[model.lower()]
    guess = nearest(model, values)
    hint = f"Did you mean “{guess}”? " if guess else ""
    listed = head(", ".join(values), 500) or "none"
    raise Refused(f"The agent has no model “{model}”. {hint}It offers: {listed}.")


def _diagnose(error: acp.RequestError) -> AgentEnd:
    """Tells errors apart by their code and data, never by their wording."""
    data = error.data if isinstance(error.data, dict) else {}
    reason = f"{error}: {data['details']}" if "details" in data else str(error)
    said = one_line(f"Error {error.code}: {reason}", 300)
    kind = _KIND_OF_CODE.get(error.code) if isinstance(error.code, int) else None
    fault = reported_fault(kind or data.get("errorKind"), said)
    return fault or Crashed(detail=f"The agent gave up. {said}")
