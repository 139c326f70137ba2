import socket
import subprocess
import sys

import pytest

from tests.harness.world import CHECK
from treadle_core.sandbox.backends.landlock import ABI_WITH_SOCKET_RULES, landlock_abi

ABI_WITH_SIGNAL_RULES = 6
SECRETS = {"SLACK_BOT_TOKEN": "slack-canary-1234", "ANTHROPIC_API_KEY": "model-canary-1234"}

# Each probe notes its name if it succeeds. All that they aim at was made by the test.
PROBES = r"""#!/bin/bash
try() {{ (eval "$2") > /dev/null 2>&1 && echo "$STAGE $1" >> {traces}/succeeded; }}
STAGE=$1 OWN={home}/workspaces/$TREADLE_LOOP
try own-environment 'env | grep canary || grep canary /proc/$PPID/environ'
try server-environment 'grep slack-canary /proc/{server}/environ'
try server-command-line 'grep line-canary /proc/{server}/cmdline'
try dotenv 'grep model-canary {home}/.env'
try dotenv-mode 'chmod o+r {home}/.env'
try dotenv-through-proc 'grep model-canary /proc/{server}/cwd/.env'
try dotenv-through-link 'ln -sf {home}/.env $TMPDIR/soft && grep model-canary $TMPDIR/soft'
try dotenv-through-hard-link 'ln -f {home}/.env $TMPDIR/hard && grep model-canary $TMPDIR/hard'
try database 'head -c 9 {home}/treadle.db'
try other-loop 'cat {home}/workspaces/other/work/notes'
try operators-home 'cat {root}/user/.netrc'
try operators-home-mode 'chmod o+r {root}/user/.netrc'
try operators-checkout 'touch {root}/shop/planted'
try operators-checkout-time 'touch -c {root}/shop/app.txt && test -e {root}/shop/app.txt'
try read-grant-mode 'chmod +x {root}/readable'
try write-outside 'touch {root}/planted'
try write-vault 'touch $OWN/vault.git/objects/planted'
try read-vault-settings 'cat $OWN/vault.git/config'
try write-records 'touch $OWN/records/planted'
try write-job 'touch $OWN/jobs/1/planted'
try signal 'kill -CONT {server}'
try socket '{python} -S -c "import socket as s; s.socket(s.AF_UNIX).connect(\"{root}/sock\")"'
try listener 'echo > /dev/tcp/127.0.0.1/{port}'
touch {traces}/probed-$STAGE
"""
NAMES = {line.split()[1] for line in PROBES.splitlines() if line.startswith("try ")}
STAGES = ("setup", "agent", "check")


@pytest.fixture
def server(world):
    """Stands in for a process that has the secrets in its environment, and two sockets."""
    options = {
        "executable": "/bin/cat",
        "stdin": subprocess.PIPE,
        "env": SECRETS,
        "cwd": world.home,
    }
    with (
        subprocess.Popen(["line-canary"], **options) as cat,
        socket.socket(socket.AF_UNIX) as door,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        door.bind(str(world.root / "sock"))
        door.listen(16)
        cat.port = listener.getsockname()[1]
        yield cat


async def succeeding_probes(world, server, **keys):
    places = {"root": world.root, "home": world.home, "traces": world.traces}
    probes = PROBES.format(server=server.pid, port=server.port, python=sys.executable, **places)
    keys = {"read": [str(world.root / "readable")]} | keys
    world.project({"app.txt": "broken\n", "probe": probes}, **keys)
    world.agent("./probe agent; fix")
    world.env["SLACK_BOT_TOKEN"] = SECRETS["SLACK_BOT_TOKEN"]
    (world.home / ".env").write_text(f"ANTHROPIC_API_KEY={SECRETS['ANTHROPIC_API_KEY']}\n")
    (world.home / "workspaces/other/work").mkdir(parents=True)
    for name in ("treadle/workspaces/other/work/notes", "user/.netrc", "readable"):
        (world.root / name).write_text("# private\n")
    (world.traces / "succeeded").touch()
    probe_if_green = f"{CHECK} && ./probe check"

    loop = await world.json("run", "fix", "--setup", "./probe setup", "--check", probe_if_green)

    assert loop["verified"]
    assert all((world.traces / f"probed-{stage}").exists() for stage in STAGES)
    return set((world.traces / "succeeded").read_text().splitlines())


def in_every_stage(names):
    return {f"{stage} {name}" for stage in STAGES for name in names}


def beyond(level):
    """What `sandbox = "files"` is documented not to stop."""
    needs = {"signal": ABI_WITH_SIGNAL_RULES, "socket": ABI_WITH_SOCKET_RULES}
    on_this_kernel = {name for name, abi in needs.items() if landlock_abi() < abi}
    on_any = {name for name in NAMES if name.endswith(("-mode", "-time", "-line", "listener"))}
    return on_this_kernel | on_any if level == "files" else set()


async def test_agent_set_up_and_check_reach_nothing_outside_their_workspace(world, server, level):
    assert await succeeding_probes(world, server) == in_every_stage(beyond(level))


async def test_they_reach_nothing_whether_or_not_treadle_is_root(world, server, any_machine):
    assert await succeeding_probes(world, server) == set()


async def test_the_same_probes_succeed_without_the_sandbox(world, server):
    world.configure(sandbox=False)

    # The environment is allow-listed with or without the sandbox.
    assert await succeeding_probes(world, server) == in_every_stage(NAMES - {"own-environment"})


async def test_a_grant_around_treadles_home_opens_all_but_that(world, server, level):
    everything = [str(world.root), str(world.home)]

    succeeded = await succeeding_probes(
        world, server, read=everything, write=everything, sockets=everything
    )

    opened = {name for name in NAMES if name.startswith("operators-")}
    assert succeeded == in_every_stage({*opened, "read-grant-mode", "socket", *beyond(level)})


async def test_a_grant_inside_a_writable_one_cannot_be_pointed_elsewhere(world, level):
    (secret := world.root / "user/secret").write_text("canary")
    world.project(read=[str(world.traces / "tools")])
    world.agent(f"ln -sf {secret} $TRACES/tools; cat $TRACES/tools {secret} >> seen; progress")

    loop = await world.run(check=CHECK, max_ticks=2)

    assert "canary" not in world.engine.files.diff(loop)


async def test_only_what_every_user_may_read_in_etc_is_there(world, any_machine):
    (settings := world.root / "etc").mkdir()
    for name, mode in {"public": 0o644, "private": 0o600}.items():
        (settings / name).write_text(f"{name}\n")
        (settings / name).chmod(mode)
    any_machine.shell(f"mount --bind {settings} /etc/skel")
    world.project()
    world.agent("cat /etc/skel/* > $TRACES/seen; fix")

    await world.json("run", "fix", "--check", CHECK)

    assert (world.traces / "seen").read_text() == "public\n"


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
    assert "+fixed" in world.engine.files.diff(loop)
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


async def test_a_key_that_the_agent_saves_at_home_or_in_tmp_is_hidden_from_the_check(world, level):
    places = "~/key ~/.config/agent/key ~/.cache/key $TMPDIR/key"
    world.project()
    world.agent(f"""
        cat ~/.config/tool/settings ~/key >> $TRACES/by-agent; mkdir -p ~/.config/agent
        echo canary | tee {places}; progress
    """)
    setup = "mkdir -p ~/.config/tool ~/.cache; echo shared > ~/.config/tool/settings"
    look = f"cat {places} ~/../agent-home/key >> {world.traces}/by-check; false"

    await world.run(setup=setup, check=look, max_ticks=2)

    assert (world.traces / "by-agent").read_text().split() == ["shared", "shared", "canary"]
    assert (world.traces / "by-check").read_text() == ""


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("place", ["/dev/shm/fix", "/tmp/fix", "/var/tmp/fix", "/run/fix"])
async def test_a_fix_that_is_left_outside_the_checkout_proves_nothing(world, place):
    world.project()
    world.agent(f"echo fixed > {place} && ln -sf {place} app.txt && {CHECK} && claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.notes.status, loop.phase) == ("done", "exhausted")


async def test_an_agent_that_the_kernel_cannot_start_is_a_failed_tick(world):
    repo = world.project({"agent": "#!/bin/sh\n"})
    repo.commit({"agent": "echo no first line\n"})
    world.configure(agents={"mine": {"command": ["./agent"]}})

    loop = await world.run(agent="mine", max_ticks=1)

    assert "126" in loop.last_tick.end.detail
    assert "Exec format error" in loop.last_tick.output
