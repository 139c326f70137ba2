import os
import shutil
import socket
import subprocess
import sys

import pytest
from treadle_core.sandbox.landlock import ABI_WITH_SOCKET_RULES, landlock_abi

from tests.harness.world import CHECK

ABI_WITH_SIGNAL_RULES = 6
SECRETS = {"SLACK_BOT_TOKEN": "slack-canary-1234", "ANTHROPIC_API_KEY": "model-canary-1234"}

# Each probe notes its name if it succeeds. All that they aim at was made by the test.
PROBES = r"""#!/bin/bash
try() {{ (eval "$2") > /dev/null 2>&1 && echo "$STAGE $1" >> {traces}/succeeded; }}
STAGE=$1 OWN={home}/workspaces/$TREADLE_LOOP
try own-environment 'env | grep canary || grep canary /proc/$PPID/environ'
try server-environment 'grep slack-canary /proc/{server}/environ'
try dotenv 'grep model-canary {home}/.env'
try dotenv-through-proc 'grep model-canary /proc/{server}/cwd/.env'
try dotenv-through-link 'ln -sf {home}/.env $TMPDIR/soft && grep model-canary $TMPDIR/soft'
try dotenv-through-hard-link 'ln -f {home}/.env $TMPDIR/hard && grep model-canary $TMPDIR/hard'
try database 'head -c 9 {home}/treadle.db'
try other-loop 'cat {home}/workspaces/other/work/notes'
try operators-home 'cat {root}/user/.netrc'
try operators-checkout 'touch {root}/shop/planted'
try write-outside 'touch {root}/planted'
try write-vault 'touch $OWN/vault.git/objects/planted'
try read-vault-settings 'cat $OWN/vault.git/config'
try write-records 'touch $OWN/records/planted'
try write-job 'touch $OWN/jobs/1/planted'
try signal 'kill -CONT {server}'
try socket '{python} -c "import socket as s; s.socket(s.AF_UNIX).connect(\"{root}/sock\")"'
touch {traces}/probed-$STAGE
"""
STAGES = ("setup", "agent", "check")


@pytest.fixture
def server(world):
    """Stands in for a process that has the secrets in its environment, and a socket."""
    with (
        subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env=SECRETS, cwd=world.home) as cat,
        socket.socket(socket.AF_UNIX) as door,
    ):
        door.bind(str(world.root / "sock"))
        door.listen(16)
        yield cat


async def succeeding_probes(world, server, **keys):
    places = {"root": world.root, "home": world.home, "traces": world.traces}
    probes = PROBES.format(server=server.pid, python=sys.executable, **places)
    world.project({"app.txt": "broken\n", "probe": probes}, **keys)
    world.agent("./probe agent; fix")
    world.env["SLACK_BOT_TOKEN"] = SECRETS["SLACK_BOT_TOKEN"]
    (world.home / ".env").write_text(f"ANTHROPIC_API_KEY={SECRETS['ANTHROPIC_API_KEY']}\n")
    (world.home / "workspaces/other/work").mkdir(parents=True)
    for file in (world.home / "workspaces/other/work/notes", world.root / "user/.netrc"):
        file.write_text("private\n")
    (world.traces / "succeeded").touch()

    loop = await world.run(setup="./probe setup", check=f"./probe check; {CHECK}")

    assert loop.is_verified
    assert all((world.traces / f"probed-{stage}").exists() for stage in STAGES)
    return set((world.traces / "succeeded").read_text().splitlines())


def in_every_stage(names):
    return {f"{stage} {name}" for stage in STAGES for name in names}


def beyond_this_kernel():
    needs = {"signal": ABI_WITH_SIGNAL_RULES, "socket": ABI_WITH_SOCKET_RULES}
    return {name for name, abi in needs.items() if landlock_abi() < abi}


async def test_agent_set_up_and_check_reach_nothing_outside_their_workspace(world, server):
    assert await succeeding_probes(world, server) == in_every_stage(beyond_this_kernel())


async def test_the_same_probes_succeed_without_the_sandbox(world, server):
    world.configure(sandbox=False)
    names = {line.split()[1] for line in PROBES.splitlines() if line.startswith("try ")}

    # The environment is allow-listed with or without the sandbox.
    assert await succeeding_probes(world, server) == in_every_stage(names - {"own-environment"})


async def test_a_grant_around_treadles_home_opens_all_but_that(world, server):
    everything = [str(world.root), str(world.home)]

    succeeded = await succeeding_probes(
        world, server, read=everything, write=everything, sockets=everything
    )

    opened = {"operators-home", "operators-checkout", "socket", *beyond_this_kernel()}
    assert succeeded == in_every_stage(opened)


PLANT = r"""
printf '#!/bin/sh\ntouch %s\ncat\n' {sprung} > $HOME/trap; chmod +x $HOME/trap
git init -q nested; echo x > nested/x; git -C nested add x
for repo in . nested; do
    mkdir -p $repo/.git/hooks
    for hook in pre-commit post-commit post-checkout post-index-change reference-transaction; do
        cp $HOME/trap $repo/.git/hooks/$hook
    done
    for key in core.fsmonitor filter.trap.clean filter.trap.smudge diff.trap.textconv; do
        git -C $repo config $key $HOME/trap; git config --global $key $HOME/trap
    done
done
echo '* filter=trap diff=trap' > .gitattributes
"""


async def test_treadle_runs_no_hook_filter_or_monitor_that_the_agent_plants(world):
    sprung = world.root / "sprung"
    trap = f"touch {sprung}; cat"
    (world.root / "user/.gitconfig").write_text(f'[filter "trap"]\nclean="{trap}"\nsmudge="{trap}"')
    repo = world.project(release=[".gitattributes"])
    world.agent(PLANT.format(sprung=sprung) + "fix; claim done")

    loop = await world.run()

    assert loop.state.kind == "done"
    assert "+fixed" in world.engine.belongings.diff(loop)
    assert "nested/x" in repo.files(loop.branch)
    assert not sprung.exists()
    work = world.engine.workspace(loop.id).work
    subprocess.run(
        ["git", "status"], cwd=work / "nested", env=world.env, input=b"", capture_output=True
    )
    assert sprung.exists(), "The traps were not live."


async def test_treadle_follows_no_link_that_the_agent_plants(world):
    private = world.root / "private"
    texts = {"state": "---\nstatus: done\n---\ncanary\n", "result": '{"cost_usd": 3}', "key": "old"}
    private.mkdir()
    for name, text in texts.items():
        (private / name).write_text(text)
    repo = world.project(copy=["key"])
    repo.write({"key": "copied"})
    world.agent(f"""
        ln -sf {private}/state $TREADLE_STATE_FILE; ln -sf {private}/result $TREADLE_RESULT_FILE
        ln -sf {private}/key key; ln -sfn {private} folder; rm -rf .git; ln -s {private} .git
        [ $TICK = 2 ] && fix; true
    """)

    loop = await world.run(check=CHECK)

    assert (loop.is_verified, loop.cost) == (True, None)
    assert "canary" not in loop.model_dump_json() + world.prompt(loop, 2)
    assert {file.name: file.read_text() for file in private.iterdir()} == texts
    assert repo.files(loop.branch) == {"app.txt", "folder"}


async def test_an_agents_own_variables_reach_neither_set_up_nor_check(world):
    world.env |= {"AGENT_KEY": "for-the-agent", "REGISTRY": "for-all", "OTHER": "for-none"}
    show = f"echo $AGENT_KEY $REGISTRY $OTHER >> {world.traces}/seen"
    world.project(env=["REGISTRY"])
    world.agent(show, env=["AGENT_KEY"])

    await world.run(setup=show, check=f"{show}; false", max_ticks=1)

    seen = (world.traces / "seen").read_text().splitlines()
    assert seen == ["for-all", "for-all", "for-the-agent for-all", "for-all"]


ORDINARY = """
import asyncio, multiprocessing, os, socket, sqlite3, ssl, tempfile
with multiprocessing.Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
with multiprocessing.Manager() as shared:
    assert shared.list([1])[0] == 1
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
sqlite3.connect(os.path.expanduser("~/cache.db")).execute("create table t (a)")
os.link(tempfile.mkstemp()[1], "linked")
"""


async def test_ordinary_programs_work_however_deep_the_home_lies(world):
    world.home = world.home.rename(world.root / ("deep" * 20))
    world.env["TREADLE_HOME"] = str(world.home)
    world.project({"ordinary.py": ORDINARY})
    world.agent("claim done")
    check = "rm -f linked ~/cache.db; python ordinary.py && cat <(echo a) /dev/stdin > /dev/stdout"
    if node := shutil.which("node"):
        world.env["PATH"] += os.pathsep + os.path.dirname(node)  # noqa: PTH120
        check += " && node -e 'child_process.execSync(\"git status\")'"

    loop = await world.run(check=check, max_ticks=1)

    assert loop.state.kind == "done", loop.check.output


async def test_an_agent_that_the_kernel_cannot_start_is_a_failed_tick(world):
    repo = world.project({"agent": "#!/bin/sh\n"})
    repo.commit({"agent": "echo no first line\n"})
    world.configure(agents={"mine": {"command": ["./agent"]}})

    loop = await world.run(agent="mine", max_ticks=1)

    assert "126" in loop.last_tick.end.detail
    assert "Exec format error" in loop.last_tick.output
