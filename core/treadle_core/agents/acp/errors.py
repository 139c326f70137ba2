"""Tells an agent's errors apart by their code and data, never by their wording."""

from datetime import datetime

from acp import RequestError

from treadle_core.agents.claude.errors import USUAL_WAIT
from treadle_core.loop.outcomes import AgentEnd, Crashed, Failed, Outage, RateLimited
from treadle_core.text import one_line

# Claude Code's adapter sends these same kinds as `errorKind`, under a general code.
_KIND_OF_CODE = {
    RequestError.auth_required().code: "authentication_failed",
    RequestError.quota_exceeded().code: "rate_limit",
    RequestError.overloaded().code: "server_error",
}


def diagnose(error: RequestError, now: datetime) -> AgentEnd:
    data = error.data if isinstance(error.data, dict) else {}
    reason = f"{error}: {data['details']}" if "details" in data else str(error)
    said = one_line(f"Error {error.code}: {reason}", 300)
    kind = _KIND_OF_CODE.get(error.code) if isinstance(error.code, int) else None
    match kind or data.get("errorKind"):
        case "authentication_failed":
            detail = (
                "The agent has no credential that works. Set one, list its variable in the "
                "agent's `env` in config.toml, then resume."
            )
            return Failed(cause="credentials", detail=detail, output=said)
        case "billing_error":
            detail = "The agent's account has no credit left. Add some, then resume."
            return Failed(cause="credentials", detail=detail, output=said)
        case "rate_limit":
            return RateLimited(until=now + USUAL_WAIT)
        case "server_error":
            return Outage(detail=said)
        case _:
            return Crashed(detail=f"The agent gave up. {said}")
