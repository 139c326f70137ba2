"""A scratch installation of Treadle, with real git, real SQLite and real processes."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

import tomlkit

from tests.harness import forked_cli
from tests.harness.processes import identity
from tests.harness.repo import Repo
from tests.harness.waiting import until
from treadle_core.app import open_engine
from treadle_core.cluster.worker import Worker
from treadle_core.engine.request import Request
from treadle_core.jobs.folder import JobFolder
from treadle_core.origin import Origin, act_for
from treadle_core.sandbox.backends import BACKENDS

TREADLE = str(Path(sys.executable).with_name("treadle"))
# Passes once the agent has run `fix`.
CHECK = "grep -q fixed app.txt"
NOWHERE = "http://127.0.0.1:9"
HAS_NAMESPACES = BACKENDS["full"].why_unavailable() is None
# With SQLite these drive loops themselves. With Postgres a worker must.
_NEED_A_HAND = ("run", "watch", "serve", "mcp")

# What an agent's script can use. $TRACES is a folder that both it and the test can reach.
PRELUDE = (
    r"""#!/bin/bash
TRACES={traces}
TICK=$TREADLE_TICK
if [ $TREADLE_ROLE = worker ]; then
    tee "$TRACES/prompt-$TREADLE_LOOP-$TICK" > "$TRACES/attempt-$TREADLE_ATTEMPT-$TICK"
    echo "$TREADLE_LOOP $TICK" >> "$TRACES/runs"
else
    echo >> "$TRACES/$TREADLE_ROLE-runs"
    RUN=$(wc -l < "$TRACES/$TREADLE_ROLE-runs")
    cat > "$TRACES/$TREADLE_ROLE-$RUN"
fi
accept() {{ report '{{"verdict": "accept"}}'; }}
object() {{
    local finding="{{\"path\": \"${{3:-app.txt}}\", \"line\": ${{4:-1}}, \"text\": \"$2\"}}"
    report "{{\"verdict\": \"$1\", \"findings\": [$finding]}}"
}}
fix() {{ echo fixed > app.txt; }}
progress() {{ echo "tick $TICK" >> work.txt; }}
claim() {{ sed -i "s/^status: .*/status: $1/" "$TREADLE_STATE_FILE"; }}
ask() {{ sed -i "s/^status: .*/status: blocked\nquestion: $1/" "$TREADLE_STATE_FILE"; }}
title() {{ sed -i "/^title: /d; s/^status: .*/&\ntitle: \"$1\"/" "$TREADLE_STATE_FILE"; }}
note() {{ printf '\n## %s\n%s\n' "$1" "$2" >> "$TREADLE_STATE_FILE"; }}
report() {{ echo "$1" > "$TREADLE_RESULT_FILE"; }}
signal() {{ echo "${{2:-$(identify $$)}}" > "$TRACES/$1.part"; mv "$TRACES/$1.part" "$TRACES/$1"; }}
await() {{ until [ -e "$TRACES/$1" ]; do sleep 0.05; done; }}
"""
    + f"identify() {{{{ echo {identity('$1')}; }}}}\n"
)


class World:
    def __init__(self, root, database_url=None):
        self.root = root
        self.home = root / "treadle"
        self.traces = root / "traces"
        for folder in (self.home, self.traces, root / "user"):
            folder.mkdir(parents=True)
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
            "HOME": str(root / "user"),
            "USER": "operator",
            "LANG": "C.UTF-8",
            "TREADLE_HOME": str(self.home),
            "ANTHROPIC_BASE_URL": NOWHERE,
            "SLACK_API_URL": NOWHERE,
        }
        if database_url:
            self.env["TREADLE_DATABASE_URL"] = database_url
        self.is_shared = database_url is not None
        self.config = {}
        # How its commands are started, and what must happen first, on a machine of the test's.
        self.prefix, self.before_spawn = [], lambda: None
        if not HAS_NAMESPACES:
            self.configure(sandbox="files")
        self._hand = None
        self._processes = []

    def configure(self, **keys):
        """Merge these into config.toml."""
        _merge(self.config, keys)
        draft = self.home / "config.draft"
        draft.write_text(tomlkit.dumps(self.config))
        draft.replace(self.home / "config.toml")

    def project(self, files=None, *, name="shop", second_reader=False, **keys):
        """Most tests are about something else, and are quicker with no second reader."""
        keys = keys if second_reader else {"review": "none", **keys}
        repo = Repo(self.root / name, {"app.txt": "broken\n"} if files is None else files)
        table = {"repo": str(repo.path), "write": [str(self.traces)], **keys}
        self.configure(projects={name: table})
        return repo

    def agent(
        self,
        script,
        *,
        name="script",
        reviewer="accept",
        critic="true",
        reflector="true",
        assistant="true",
        **keys,
    ):
        """Make this shell script the default agent. In its other roles, $RUN counts from 1."""
        roles = {"reviewer": reviewer, "critic": critic, "reflector": reflector, "worker": script}
        roles["assistant"] = assistant
        branches = "".join(f"{role}) {text}\n;;\n" for role, text in roles.items())
        script = f"case $TREADLE_ROLE in\n{branches}esac"
        file = self.root / f"agent-{name}"
        draft = file.with_suffix(".draft")
        draft.write_text(PRELUDE.format(traces=self.traces) + script)
        draft.chmod(0o755)
        draft.replace(file)
        self.configure(agents={name: {"command": [str(file)], **keys}}, defaults={"agent": name})

    def meter(self, *names):
        """Put these agents behind the gateway, so that a race starts them all at once."""
        self.env.setdefault("OPENAI_API_KEY", "dummy-key-for-tests")
        self.env.setdefault("OPENAI_BASE_URL", NOWHERE)
        self.configure(agents={name: {"api": "openai"} for name in names or ["script"]})

    def routine(self, name, goal="", **keys):
        """Save a loop file with a schedule."""
        keys = {"schedule": "0 3 * * *", "channel": "C0456"} | keys
        header = "".join(f"{key}: {value}\n" for key, value in keys.items())
        (self.home / "loops").mkdir(exist_ok=True)
        (self.home / "loops" / f"{name}.md").write_text(f"---\n{header}---\n{goal}\n")

    def use_model(self, model, variable="ANTHROPIC_API_KEY", secret="dummy-key-for-tests"):
        """Point Claude Code at a scripted model. Call it before the engine is first used."""
        self.env |= {"ANTHROPIC_BASE_URL": model.url, variable: secret}

    # In this process

    @cached_property
    def engine(self):
        return open_engine(self.env)

    def start(self, goal="fix the app", **options):
        act_for(Origin(user="operator"))
        return self.engine.start(Request(goal=goal, **options))

    def driving(self):
        return self._working() if self.is_shared else self.engine.driving()

    @asynccontextmanager
    async def _working(self):
        engine = open_engine(self.machine("first"))
        task = asyncio.create_task(Worker(engine).run())
        try:
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
            engine.store.database.close()

    def machine(self, name, **env):
        """The environment of another home, which shares only the configuration with this one."""
        home = self.root / f"machine-{name}"
        if not home.exists():
            home.mkdir()
            for file in ("config.toml", "loops"):
                (home / file).symlink_to(self.home / file)
        return {**self.env, "TREADLE_HOME": str(home), **env}

    async def run(self, goal="fix the app", **options):
        """Start a loop, and drive it until it ends or waits."""
        return await self.drive(self.start(goal, **options))

    async def drive(self, loop):
        async with self.driving():
            return await self.at_rest(loop)

    async def at_rest(self, loop):
        return await self.until(loop, lambda now: now.is_at_rest)

    async def until(self, loop, condition):
        """`loop` is a loop or its id."""
        loop_id = getattr(loop, "id", loop)
        return await until(lambda: condition(now := self._stored(loop_id)) and now)

    def _stored(self, loop_id):
        with self.engine.store.read() as store:
            return store.loop(loop_id)

    # As a user's shell does

    def spawn(self, *arguments, cwd=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if (
            self.is_shared
            and not self._hand
            and "env" not in options
            and arguments[0] in _NEED_A_HAND
        ):
            self._hand = self.spawn_worker("hand")
        options = {**pipes, "env": self.env, **options}
        self.before_spawn()
        process = subprocess.Popen(
            [*self.prefix, TREADLE, *arguments], cwd=cwd or self.root, text=True, **options
        )
        self._processes.append(process)
        return process

    def spawn_worker(self, name, **env):
        with (self.root / f"worker-{name}.log").open("a") as log:
            return self.spawn("worker", env=self.machine(name, **env), stdout=log, stderr=log)

    async def cli(self, *arguments, cwd=None):
        if not (self.prefix or self.is_shared):
            return await forked_cli.run(arguments, cwd or self.root, self.env)
        process = self.spawn(*arguments, cwd=cwd)
        out, err = await asyncio.to_thread(process.communicate)
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    async def json(self, *arguments, cwd=None):
        done = await self.cli(*arguments, "--json", cwd=cwd)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    # What an agent's script left

    def prompt(self, loop, tick):
        return (self.traces / f"prompt-{loop.id}-{tick}").read_text()

    def briefs(self, role):
        """The prompts that this role was given, in order."""
        files = sorted(self.traces.glob(f"{role}-[0-9]*"), key=lambda f: int(f.name.split("-")[1]))
        return [file.read_text() for file in files]

    def runs(self):
        file = self.traces / "runs"
        return file.read_text().splitlines() if file.exists() else []

    async def signalled(self, name):
        """What the script gave to `signal NAME`: by default its process's identity."""
        await until((self.traces / name).exists)
        return (self.traces / name).read_text().strip()

    def release(self, name):
        """Let a script past `await NAME`."""
        (self.traces / name).touch()

    async def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                pipe.close()
        if self.is_shared:
            # No worker is left to see a stop, and a tick would run on until its lease ends.
            for started in self.root.glob("machine-*/workspaces/*/jobs/*/started"):
                JobFolder(started.parent).cut()
            if "engine" in vars(self):
                self.engine.store.database.close()
        elif (self.home / "treadle.db").exists():
            (self.home / "config.toml").write_text(tomlkit.dumps(self.config))
            await self.engine.wind_down(self.engine.stop_all("the test"))
            self.engine.store.database.close()


def ticks(*scripts):
    """An agent's script that does the first of these in tick 1, and so on."""
    branches = "".join(f"{tick}) {script};;\n" for tick, script in enumerate(scripts, 1))
    return f"case $TICK in\n{branches}esac"


def _merge(table, changes):
    for key, value in changes.items():
        if isinstance(value, dict):
            _merge(table.setdefault(key, {}), value)
        else:
            table[key] = value


def proposing(*steps, answer=None, **keys):
    """An assistant's script. A step is a title, or a title and a check."""
    pairs = [(step, None) if isinstance(step, str) else step for step in steps]
    proposal = {"steps": [{"title": title, "check": check} for title, check in pairs], **keys}
    result = json.dumps({"answer": answer, "proposal": proposal})
    return f"cat > $TREADLE_RESULT_FILE <<'END'\n{result}\nEND"
