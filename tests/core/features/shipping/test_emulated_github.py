"""The calls against a GitHub emulator that others wrote, in case ours shares a mistake with them.

It has neither git nor commit statuses.
"""

import asyncio
import json
import os
import subprocess

import httpx
import pytest

from tests.harness.downloads import run
from tests.harness.github import ACCOUNT, NAME, TOKEN
from tests.harness.programs import need
from treadle_core.features.shipping.pr_description import body_of, title_of
from treadle_core.features.shipping.state import ShippingState, shipped_branch
from treadle_core.forges.github.api import Api
from treadle_core.forges.github.ci_checks import Checks
from treadle_core.forges.github.comments import Comments
from treadle_core.forges.github.forge import GitHub
from treadle_core.forges.github.merging import Merging
from treadle_core.forges.github.models import CiRun
from treadle_core.forges.github.pulls import Pulls
from treadle_core.forges.model import ForgeError
from treadle_core.masking import Masker

pytestmark = pytest.mark.slow

EMULATOR = "emulate@0.12.2"
LAUNCH = """
import { createEmulator } from "emulate";
const seed = JSON.parse(process.argv[1]);
const { url } = await createEmulator({ service: "github", hostname: "127.0.0.1", port: 0, seed });
console.log(url);
"""
OWNER, REPOSITORY = NAME.split("/")
TOKENS = {ACCOUNT: TOKEN, OWNER: "dummy-of-the-owner", "outsider": "dummy-of-an-outsider"}
SEED = {
    "tokens": {
        token: {"login": name, "scopes": ["repo", "user"]} for name, token in TOKENS.items()
    },
    "github": {
        "users": [{"login": login} for login in TOKENS],
        "repos": [{"owner": OWNER, "name": REPOSITORY, "auto_init": True}],
    },
}


@pytest.fixture
async def emulator(tmp_path):
    run(need("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit", EMULATOR)
    argv = [need("node"), "--input-type=module", "--eval", LAUNCH, json.dumps(SEED)]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    with subprocess.Popen(argv, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as node:
        try:
            url = (await asyncio.to_thread(node.stdout.readline)).strip()
            yield url.replace("localhost", "127.0.0.1")
        finally:
            node.kill()


async def test_a_pull_request_is_opened_followed_and_merged(world, github, emulator):
    def call(method, path, /, by=OWNER, **body):
        url, headers = f"{emulator}/repos/{NAME}/{path}", {"Authorization": f"token {TOKENS[by]}"}
        reply = httpx.request(method, url, json=body or None, headers=headers, trust_env=False)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    loop, mask = (await world.run(ship=True)).having(ShippingState()), Masker()
    branch = shipped_branch(loop).name
    call("PUT", f"collaborators/{ACCOUNT}", permission="push")
    call("POST", "git/refs", ref=f"refs/heads/{branch}", sha=call("GET", "commits/main")["sha"])
    made = call("PUT", "contents/app.txt", message="Fix", content="Zml4ZWQK", branch=branch)
    commit = made["commit"]["sha"]
    access = GitHub(api_url=emulator, account=ACCOUNT, token=TOKEN, network={})
    access.require_access(NAME)

    async with Api(access, NAME, {}) as api:
        pulls = Pulls(api, shipped_branch(loop))
        assert await pulls.find() is None
        pull = await pulls.open(title_of(loop), body_of(loop))
        assert ((await pulls.find()).number, pull.head.sha) == (pull.number, commit)
        renamed = body_of(loop.but(spec=loop.spec.but(goal="a newer goal")), pull.body)
        assert "a newer goal" in (await pulls.update(pull, renamed)).body

        failure = {"name": "tests", "status": "completed", "conclusion": "failure"}
        call("POST", "check-runs", head_sha=commit, output={"summary": "total is off"}, **failure)
        runs = await api.every(
            CiRun, f"/repos/{NAME}/commits/{commit}/check-runs", under="check_runs"
        )
        [failed] = await Checks(runs, []).failures(pulls, mask)
        assert "total is off" in failed.text

        for login in TOKENS:
            call("POST", f"issues/{pull.number}/comments", by=login, body=f"from {login}")
        call("POST", f"pulls/{pull.number}/reviews", event="REQUEST_CHANGES", body="split it")
        call(
            "POST",
            f"pulls/{pull.number}/comments",
            body="rename",
            path="app.txt",
            line=1,
            commit_id=commit,
        )
        comments = Comments(pulls, pull.number)
        await comments.say_once("note", "from Treadle")
        heard = [comment.text for comment in await comments.new(mask)]
        assert heard == ["split it", "rename", f"from {OWNER}"]
        assert await comments.has_changes_requested()

        stale = pull.model_copy(update={"head": pull.head.model_copy(update={"sha": "0" * 40})})
        with pytest.raises(ForgeError):
            await Merging(pulls, stale).directly(["merge"])
        assert await Merging(pulls, pull).directly(["merge"])
        assert (await pulls.find()).summary.state == "merged"
