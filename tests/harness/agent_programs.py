"""The real agent programs from npm, set up to use a scripted model and nothing else."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from tests.harness.downloads import run
from tests.harness.programs import need
from tests.harness.world import NOWHERE
from treadle_core.locks import Lock

PACKAGES = {
    "codex": "@openai/codex@0.177.4",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
}
_SWITCHED_OFF = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS CLAUDE_CODE SHARE"
_MODEL = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8_000}}


def install(name):
    """Its path. The download is kept for later runs."""
    npm = need("npm")
    cache = Path(tempfile.gettempdir(), f"treadle-tests-{os.getuid()}")
    cache.mkdir(mode=0o700, exist_ok=True)
    assert cache.stat().st_uid == os.getuid(), f"{cache} belongs to another user."
    folder = cache / f"{name}-{PACKAGES[name].rpartition('@')[2]}"
    with Lock.wait_for(cache / "lock", shared=False):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            quiet = ("--no-audit", "--no-fund")
            run(npm, "install", *quiet, "--prefix", folder, PACKAGES[name], cwd=cache)
            (folder / "installed").touch()
    return folder / "node_modules/.bin" / name


def use_by_name(world, name, providers):
    """Put it on PATH with a key, and make it the default agent. No registry can be reached."""
    folders = [str(install(name).parent), str(Path(need("node")).parent), world.env["PATH"]]
    world.env |= providers.variables | {"PATH": os.pathsep.join(folders)}
    world.env |= dict.fromkeys(["NPM_CONFIG_REGISTRY", "PIP_INDEX_URL"], NOWHERE)
    world.configure(defaults={"agent": name})


def use_opencode(world, model):
    """Make it the default agent, with its own key and the models scripted/usual and /other."""
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy-key-for-tests"},
        "models": {"usual": _MODEL, "other": _MODEL},
    }
    config = {
        "model": "scripted/usual",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
        "permission": {"bash": "ask"},
    }
    variables = {
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _SWITCHED_OFF.split()},
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "npm_config_offline": "true",
    }
    world.env |= variables
    table = {"acp": [str(install("opencode")), "acp"], "env": [*variables]}
    world.configure(agents={"opencode": table}, defaults={"agent": "opencode"})
