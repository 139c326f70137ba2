"""Treadle as a user installs it, with nothing of the checkout within reach."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness.downloads import UV, install_tool, run
from tests.harness.repo import Repo
from tests.harness.world import CHECK

CHECKOUT = Path(__file__).parents[2]


def as_a_wheel(source):
    run(UV, "build", "--out-dir", source / "dist", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    return str(wheel)


def as_a_git_url(source):
    Repo(source, {})
    return f"git+{source.as_uri()}"


@pytest.fixture(params=[as_a_wheel, as_a_git_url])
def treadle(request, tmp_path):
    source, pins = _copy_of_the_working_tree(tmp_path / "source"), tmp_path / "pins.txt"
    # The locked versions are in uv's cache already, and no new release can turn this test red.
    run(UV, "export", "--frozen", "--no-hashes", "--no-emit-project", "-o", pins, cwd=source)
    commands = install_tool(request.param(source), tmp_path, "--constraints", pins)
    shutil.rmtree(source)
    yield commands / "treadle"
    shutil.rmtree(tmp_path / "tools")


@pytest.mark.on("sqlite")
async def test_run_and_demo_work_outside_the_checkout(world, treadle):
    repo = world.project()
    world.agent("fix")
    env = world.env | {"PATH": os.defpath}

    ran = run(treadle, "run", "fix the app", "--check", CHECK, "--json", cwd=repo.path, env=env)
    demo = run(treadle, "demo", "--once", cwd=world.root, env=env)

    loop = json.loads(ran)
    assert loop["verified"]
    assert repo.read(loop["branch"], "app.txt") == "fixed"
    assert "Done (verified" in demo
    on_postgres = env | {"TREADLE_DATABASE_URL": "postgresql://127.0.0.1:9/none"}
    refused = subprocess.run([treadle, "list"], env=on_postgres, capture_output=True, text=True)
    assert "without its extra postgres" in refused.stderr


def _copy_of_the_working_tree(target):
    """What a commit of everything would hold."""
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, target / name)
    return target
