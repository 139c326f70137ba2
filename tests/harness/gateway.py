"""A gateway in this process, with the journal of a job that is never run."""

import secrets
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from decimal import Decimal

import aiohttp

from treadle_core.agents.account import Account
from treadle_core.agents.gateway.prices import PriceList
from treadle_core.agents.gateway.server import Gateway
from treadle_core.config.environment import PROVIDERS
from treadle_core.config.settings import Settings
from treadle_core.engine.build_job_input import build_job_input
from treadle_core.jobs.folder import JobFolder
from treadle_core.jobs.journal import Journal
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import first_notes
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Running, Tick
from treadle_core.origin import Origin
from treadle_core.sandbox.network.upstream import Upstream
from treadle_core.sandbox.registries.settings import package_settings

APIS = ("messages", "responses", "chat", "gemini")


def journal_for(world, max_cost=50, daily_cost=100):
    settings, now = Settings.read(world.env), datetime.now(UTC)
    settings.home.create()
    loop = Loop(
        id=secrets.token_hex(3),
        origin=Origin(user="operator"),
        spec=Spec(goal="spend"),
        budget=Budget(max_ticks=1, max_cost=Decimal(max_cost)),
        notes=first_notes(""),
        created_at=now,
        since=now,
        state=Running(job=Tick()),
    )
    job_input = build_job_input(loop, settings, None).but(daily_cost=Decimal(daily_cost))
    (folder := JobFolder(job_input.workspace.job(1))).path.mkdir(parents=True)
    return Journal(folder, job_input, settings.mask)


class Client:
    def __init__(self, url, token, http):
        self.url, self.token, self._http = url, token, http

    async def ask(
        self, api, model, *, stream=True, size=10, wanted=None, with_usage=False, tool=()
    ):
        """The status and the text of the answer."""
        said, body = [{"role": "user", "content": "x" * size}], {"model": model, "stream": stream}
        counted = {"stream_options": {"include_usage": True}} if with_usage else {}
        how = "streamGenerateContent?alt=sse" if stream else "generateContent"
        config = {"generationConfig": {"maxOutputTokens": wanted}}
        path, body = {
            "messages": ("v1/messages", body | {"messages": said, "max_tokens": wanted or 128_000}),
            "responses": ("v1/responses", body | {"input": said, "max_output_tokens": wanted}),
            "chat": (
                "v1/chat/completions",
                body | counted | {"messages": said, "max_tokens": wanted},
            ),
            "gemini": (f"v1beta/models/{model}:{how}", config | {"contents": said}),
        }[api]
        key, body = {"authorization": f"Bearer {self.token}"}, body | {"tools": [dict(tool)]}
        async with self._http.post(f"{self.url}/{path}", json=body, headers=key) as answer:
            return answer.status, await answer.text()


@asynccontextmanager
async def open_gateway(env, costs, prices=None):
    accounts = [*filter(None, (Account.find(api, env) for api in PROVIDERS))]
    via, hooks = Upstream(package_settings({"HOME": "/"})), {"on_answered": None, "on_closed": list}
    gateway = Gateway(accounts, PriceList(prices or {}), costs, via, **hooks)
    async with gateway.serving() as url, aiohttp.ClientSession() as http:
        client = Client(url, gateway.token, http)
        client.verdict = gateway.verdict
        yield client
