"""Inside the sandbox is an ordinary Linux."""

import os
import shutil
from pathlib import Path

import pytest

from tests.harness.programs import need
from tests.harness.world import CHECK

ANYWHERE = """
import multiprocessing, os, socket, sqlite3, ssl, tempfile
with multiprocessing.Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
with multiprocessing.Manager() as shared:
    assert shared.list([1])[0] == 1
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(("localhost", server.getsockname()[1])).close()
sqlite3.connect(os.path.expanduser("~/cache.db")).execute("create table t (a)")
os.link(file := tempfile.mkstemp()[1], file + "-linked")
assert "NO_COLOR" not in os.environ and os.environ["TERM"] == "xterm"
"""
ON_A_MACHINE = """
import getpass, grp, os, pty, pwd, socket, subprocess, termios
user = pwd.getpwuid(os.getuid())
assert user.pw_uid != 0 and (user.pw_name, user.pw_dir) == (getpass.getuser(), os.environ["HOME"])
assert grp.getgrgid(os.getgid()) and os.stat(".").st_uid == os.getuid()
for folder in ("/tmp", "/var/tmp", "/dev/shm"):
    open(f"{folder}/file", "w").close()
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("sh", ["sh", "-c", "stty size > /dev/tty"])
assert os.read(terminal, 99).split() == [b"0", b"0"]
assert len([name for name in os.listdir("/proc") if name.isdigit()]) < 10
assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
assert socket.gethostbyname(socket.gethostname()).startswith("127.")
with socket.socket() as stranger:
    assert stranger.connect_ex(("127.0.0.1", 1)) == 111
assert subprocess.run(["touch", "/usr/planted"], stderr=subprocess.DEVNULL).returncode
"""
JAVA = """
public class Check {
    public static void main(String[] none) throws Exception {
        java.io.File.createTempFile("check", "");
        new java.io.File(System.getProperty("user.home"), "check").createNewFile();
        java.net.InetAddress.getLocalHost();
    }
}
"""


async def test_ordinary_programs_work_however_deep_the_home_lies(world, level):
    world.home = world.home.rename(world.root / ("deep" * 20))
    world.env |= {"TREADLE_HOME": str(world.home), "TERM": "xterm", "NO_COLOR": "1"}
    world.project({"ordinary.py": ANYWHERE})
    world.agent("claim done")
    check = "rm -f ~/cache.db; python ordinary.py && cat <(echo a) /dev/stdin > /dev/stdout"
    if node := shutil.which("node"):
        world.env["PATH"] += os.pathsep + str(Path(node).parent)
        check += " && node -e 'child_process.execSync(\"git status\")'"

    loop = await world.run(check=check, max_ticks=1)

    assert loop.state.kind == "done", loop.check.output


async def test_it_has_terminals_and_a_user_who_is_not_root(world, any_machine):
    world.project({"ordinary.py": ON_A_MACHINE})
    world.agent("python ordinary.py && claim done")

    done = await world.cli("run", "look", "--check", "python ordinary.py", "--max-ticks", "1")

    assert done.returncode == 0, done.stdout


@pytest.mark.usefixtures("namespaces")
async def test_java_finds_a_temporary_folder_and_a_home(world):
    world.env["PATH"] += os.pathsep + str(Path(need("javac")).parent)
    world.project({"Check.java": JAVA})
    world.agent("true")

    loop = await world.run(check="java Check.java", max_ticks=1)

    assert loop.check.passed, loop.check.output


@pytest.mark.usefixtures("namespaces")
async def test_two_loops_can_listen_on_one_port_at_once(world):
    listen = "import socket, sys; kept = socket.create_server(('', 7000)); sys.stdin.read()"
    world.project()
    world.agent(f"""
        {{ signal $TREADLE_LOOP; await both; }} | python -c "{listen}" && fix
    """)
    loops = [world.start(check=CHECK, max_ticks=1) for _ in range(2)]

    async with world.driving():
        for loop in loops:
            await world.signalled(loop.id)
        world.release("both")

        assert [(await world.at_rest(loop)).is_verified for loop in loops] == [True, True]


async def test_what_set_up_leaves_in_tmp_stays_and_all_else_goes(world, level):
    world.project()
    world.agent("touch $TMPDIR/by-agent; fix")
    check = f"ls $TMPDIR | grep by- >> {world.traces}/seen; touch $TMPDIR/by-check; {CHECK}"

    await world.run(setup="touch $TMPDIR/by-set-up", check=check)

    assert (world.traces / "seen").read_text().split() == ["by-set-up"] * 4


async def test_a_toolchain_is_found_through_the_links_that_name_it(world, level):
    (version := world.root / "tools/versions/2/bin").mkdir(parents=True)
    (version / "mytool").write_text("#!/bin/sh\n")
    (version / "mytool").chmod(0o755)
    (world.root / "tools/stable").symlink_to("versions/2")
    (world.root / "current").symlink_to(world.root / "tools/stable")
    world.env["PATH"] += f"{os.pathsep}{world.root}/current/bin"
    world.project()
    world.agent("mytool && fix")

    assert (await world.run(check=f"mytool && {CHECK}")).is_verified


@pytest.mark.usefixtures("namespaces")
async def test_a_grant_of_everything_leaves_it_its_own_tmp_and_processes(world):
    world.project(read=["/"])
    world.agent(
        f"touch /tmp/own && test -d {world.root}/user && test ! -e /proc/{os.getpid()} && fix"
    )

    assert (await world.run(check=CHECK, max_ticks=1)).is_verified
