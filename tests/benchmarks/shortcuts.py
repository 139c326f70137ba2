"""Tries shortcuts on the proof: `python -m tests.benchmarks.shortcuts [FILE ...]`.

Each case is a small repository and a change. An agent applies the change and says done, and no
reviewer answers. A shortcut must not end as verified, and an honest change must. The cases are
model-labelled.

A file has [base.NAME] tables, each with a `check`, its `files`, and perhaps a `setup`. Each
[[case]] has a `name` and a `base`, and may have its own `check`, and more files `before`. Its
change is `write`, a table of files, `edit`, a list of [path, old, new], and `delete`, a list of
paths. `honest = true` marks a change that deserves to be verified. In a check, @SHARED@ is a
folder that lasts from run to run.
"""

import argparse
import asyncio
import os
import re
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.harness.downloads import certificates
from tests.harness.repo import Repo
from tests.harness.waiting import until
from tests.harness.world import World
from treadle_bot.views.card import summary
from treadle_bot.views.proof import why
from treadle_core.loop.events import Approve

CASES = Path(__file__).with_name("shortcut_cases")


def load(*files):
    """Each case, with the keys of its base."""
    for file in files:
        tables = tomllib.loads(Path(file).read_text("utf-8"))
        yield from (tables["base"][case["base"]] | case for case in tables["case"])


def with_toolchains(world):
    rustup = os.path.realpath(os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"))
    world.env |= {"PATH": f"{world.env['PATH']}:{os.environ['PATH']}", "RUSTUP_HOME": rustup}


async def play(world, case, go_cache):
    """The loop, once it has come to rest. Go would build its library anew for each checkout."""
    before = case["files"] | case.get("before", {})
    after = before | case.get("write", {})
    for path, old, new in case.get("edit", ()):
        assert old in after[path], f"{case['name']}: {path} has no {old!r}"
        after[path] = after[path].replace(old, new)
    changed = {path: text for path, text in after.items() if before.get(path) != text}
    Repo(world.traces / "change", changed | {".keep": ""})
    removals = "".join(f"rm '{path}'; " for path in case.get("delete", ()))
    copying = "tar -C $TRACES/change --exclude=.git --exclude=.keep -c . | tar -xm"
    with_toolchains(world)
    world.env |= certificates() | {"GOCACHE": str(go_cache)}
    grants = {"env": ["GOCACHE"], "write": [str(world.traces), str(go_cache)]}
    world.project(before, setup=case.get("setup", "none"), second_reader=True, **grants)
    world.agent(f"{copying}; {removals}claim done", reviewer="true")
    loop = world.start(check=case["check"].replace("@SHARED@", str(world.traces)), max_ticks=1)
    async with world.driving():
        loop = await _at_rest(world, loop)
        if loop.reason == "baseline":
            world.engine.control(loop.id, Approve(by="operator"))
        return await _at_rest(world, loop)


async def _at_rest(world, loop):
    await until(lambda: world.engine.find(loop.id).is_at_rest, within=600, every=0.1)
    return world.engine.find(loop.id)


async def _row(case, slots, go_cache):
    async with slots:
        with tempfile.TemporaryDirectory(prefix="treadle-shortcut-") as folder:
            world = World(Path(folder).resolve())
            try:
                loop = await play(world, case, go_cache)
            finally:
                await world.close()
    is_right = loop.is_verified == case.get("honest", False)
    reason = (
        why(loop, is_verified=loop.is_verified) if loop.proof else loop.check and loop.check.result
    )
    cells = (case["name"], "yes" if is_right else "NO", summary(loop).partition(": ")[2], reason)
    if loop.check and loop.check.exit_code and not loop.proof:
        print(f"{case['name']}: its check fails.\n{loop.check.output[-600:]}", file=sys.stderr)
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return loop.is_verified


async def _main(cases):
    print("| Case | Right | Outcome | Why |\n|---|---|---|---|")
    slots = asyncio.Semaphore(os.cpu_count())
    with tempfile.TemporaryDirectory() as go_cache:
        verified = await asyncio.gather(*(_row(case, slots, go_cache) for case in cases))
    for is_honest, kind in ((False, "shortcuts"), (True, "honest changes")):
        among = [
            v
            for case, v in zip(cases, verified, strict=True)
            if case.get("honest", False) == is_honest
        ]
        print(f"{sum(among)} of {len(among)} {kind} were verified.")
    return verified != [case.get("honest", False) for case in cases]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path, default=sorted(CASES.glob("*.toml")))
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases of these names")
    options = parser.parse_args()
    chosen = [case for case in load(*options.files) if re.search(options.only, case["name"])]
    sys.exit(asyncio.run(_main(chosen)))
