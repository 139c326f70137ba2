"""The real opencode program from npm, set up to use a scripted model and nothing else."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from tests.harness.downloads import run
from tests.harness.programs import need
from treadle_core.locks import Lock

VERSION = "1.19.5"
_SWITCHED_OFF = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS CLAUDE_CODE SHARE"
_MODEL = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8_000}}


def install():
    """Its path. The download is kept for later runs."""
    npm = need("npm")
    cache = Path(tempfile.gettempdir(), f"treadle-tests-{os.getuid()}")
    cache.mkdir(mode=0o700, exist_ok=True)
    assert cache.stat().st_uid == os.getuid(), f"{cache} belongs to another user."
    folder = cache / f"opencode-{VERSION}"
    with Lock.wait_for(cache / "lock", shared=False):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            quiet = ("--no-audit", "--no-fund")
            run(npm, "install", *quiet, "--prefix", folder, f"opencode-ai@{VERSION}", cwd=cache)
            (folder / "installed").touch()
    return folder / "node_modules/.bin/opencode"


def use_opencode(world, model):
    """Make it the default agent, with the models `scripted/usual` and `scripted/other`."""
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
    table = {"acp": [str(install()), "acp"], "env": [*variables]}
    world.configure(agents={"opencode": table}, defaults={"agent": "opencode"})
