"""What one loop saves the next from doing, and what it must not hand on."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.downloads import users_path
from tests.harness.repo import Repo
from tests.harness.world import CHECK, HAS_NAMESPACES, ticks
from treadle_core.admin.spare_checkouts import SpareCheckouts

DOWNLOAD = (
    "mkdir -p ~/.cache/pip; "
    "[ -e ~/.cache/pip/package ] || {{ echo good > ~/.cache/pip/package; {} }}"
)
needs_namespaces = pytest.mark.skipif(not HAS_NAMESPACES, reason="A spare checkout needs them")


class Counts:
    """How often each command has run since the last look."""

    def __init__(self, world):
        self._file = world.traces / "counted"

    def of(self, name):
        return f"echo {name} >> {self._file};"

    def take(self):
        names = self._file.read_text().split() if self._file.exists() else []
        self._file.unlink(missing_ok=True)
        return names


@pytest.fixture
def counts(world):
    return Counts(world)


def counted_project(world, counts, check=CHECK, **keys):
    world.agent(f"{counts.of('agent')} fix; claim done")
    return world.project(setup=counts.of("setup"), check=f"{counts.of('check')} {check}", **keys)


def commit(repo, files):
    repo.write(files)
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Move on")


async def test_nothing_is_downloaded_twice(world, counts):
    world.project(setup=DOWNLOAD.format(counts.of("download")), check=CHECK, second_reader=True)
    world.agent("fix; claim done")

    loops = [await world.run(), await world.run()]

    assert all(loop.is_verified for loop in loops)
    assert counts.take() == ["download"]


async def test_what_an_agent_or_its_code_puts_in_a_cache_reaches_no_proof_and_no_other_loop(world):
    is_good = "grep -q good ~/.cache/pip/package"
    repo = world.project(
        {"app.txt": "broken", "app.sh": ""},
        setup=f"{DOWNLOAD.format(':;')}; {is_good} && . ./app.sh",
        check=CHECK,
    )
    spoil = "echo bad > ~/.cache/pip/package"
    world.agent(f"{spoil}; echo '{spoil}' > app.sh; fix; claim done")
    first = await world.run()
    world.agent("fix; claim done")
    on_its_work = await world.run(base=first.branch, setup=". ./app.sh")
    commit(repo, {"other.txt": ""})

    later = await world.run()

    assert (first.is_proved, on_its_work.state.kind, later.is_verified) == (True, "done", True)


async def test_what_the_bases_own_code_has_cached_does_not_stand_in_for_a_change(world):
    load = "mkdir -p ~/.cache/shop; cp -n rate.txt ~/.cache/shop; grep -q 20 ~/.cache/shop/rate.txt"
    world.project({"app.txt": "broken", "rate.txt": "20"}, check=f"{load} && {CHECK}")
    world.agent("fix; echo wrong > rate.txt; claim done")

    loop = await world.run(max_ticks=1)

    assert loop.state.kind == "exhausted"


async def test_a_red_base_is_remembered_and_still_run_again_by_the_proof(world, counts):
    counted_project(world, counts)
    await world.run()
    first = counts.take()

    loop = await world.run()

    assert loop.is_verified
    assert first == ["setup", "check", "agent", *["setup", "check"] * 2]
    assert counts.take() == ["setup", "agent", *["setup", "check"] * 2]


async def test_a_base_that_has_passed_twice_is_not_run_again(world, counts):
    counted_project(world, counts, check="true")
    await world.run()
    counts.take()

    loop = await world.run()

    assert loop.state.evidence == "still_passes"
    assert counts.take() == ["setup", "agent", "setup", "check"]


async def test_a_failure_that_has_passed_away_is_no_evidence_and_is_forgotten(world, counts):
    counted_project(world, counts, check=f"test -e {world.traces}/mended")
    await world.run(max_ticks=1)
    world.release("mended")

    second, third = await world.run(), await world.run()

    assert (second.baseline.is_remembered, second.state.evidence) == (True, "still_passes")
    assert not third.baseline.is_red


@pytest.mark.parametrize("change", ["commit", "tag", "copied file", "variable", "grant", "program"])
async def test_the_first_check_runs_again_when_its_surroundings_change(world, counts, change):
    repo = counted_project(world, counts, copy=[".env"], env=["MODE"])
    repo.write({".env": "one"})
    (programs := world.root / "bin").mkdir()
    (programs / "lint").write_text("exit 0")
    world.env["PATH"] += f":{programs}"
    await world.run()
    counts.take()
    {
        "commit": lambda: repo.git("commit", "--allow-empty", "-qm", "Move on"),
        "program": lambda: (programs / "lint").write_text("exit 1"),
        "tag": lambda: repo.git("tag", "v2"),
        "copied file": lambda: repo.write({".env": "another"}),
        "variable": lambda: (world.home / ".env").write_text("MODE=other"),
        "grant": lambda: world.configure(projects={"shop": {"hosts": ["example.invalid"]}}),
    }[change]()

    await world.run()

    assert counts.take()[:3] == ["setup", "check", "agent"]


@needs_namespaces
@pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/proc/self/autogroup").exists(),
    reason="Only root can always lower a session, and only where Linux ranks sessions",
)
async def test_only_a_spare_checkout_is_set_up_in_a_session_of_low_priority(world):
    seen = world.traces / "sessions"
    world.agent("fix; claim done")
    world.project(setup=f"cut -d' ' -f3 /proc/self/autogroup >> {seen}", check=CHECK)
    await world.run()
    assert {*seen.read_text().split()} == {"0"}
    seen.unlink()

    await SpareCheckouts(world.engine).renew()

    assert {*seen.read_text().split()} == {"10"}


@needs_namespaces
async def test_with_a_spare_checkout_the_agent_is_the_first_to_run(world, counts):
    repo = counted_project(world, counts, check="touch litter; sh tool")
    installs = f'{counts.of("setup")} echo "test -e $PWD/app.txt" > tool'
    world.configure(projects={"shop": {"setup": installs}})
    spares = SpareCheckouts(world.engine)
    await world.run()
    commit(repo, {"new.txt": ""})
    await spares.renew()
    counts.take()
    world.agent(f"{counts.of('agent')} sh tool && [ -e new.txt -a ! -e litter ] && fix; claim done")

    loop = await world.run()

    assert counts.take()[0] == "agent"
    assert repo.read(loop.branch, "app.txt") == "fixed"
    assert loop.checkpoint.stat.files == 1


@needs_namespaces
@pytest.mark.parametrize("why", ["halted", "another branch", "never used", "socket", "own set-up"])
async def test_nothing_runs_for_a_spare_checkout_that_nobody_could_want(world, counts, why):
    repo = counted_project(world, counts, sockets=[str(world.traces)] * (why == "socket"))
    if why == "own set-up":
        world.configure(projects={"shop": {"setup": f"{counts.of('setup')} echo $TREADLE_LOOP"}})
    if why != "never used":
        await world.run()
    if why == "halted":
        world.engine.halt()
    if why == "another branch":
        repo.git("checkout", "-qb", "a-strangers")
        commit(repo, {"theirs.txt": ""})
    counts.take()

    await SpareCheckouts(world.engine).renew()

    assert counts.take() == []


@needs_namespaces
@pytest.mark.parametrize(("hidden_check", "setups"), [({}, 3), ({"hidden_check": "true"}, 4)])
async def test_a_reviewer_gets_the_proofs_checkout_restored(world, counts, hidden_check, setups):
    check = f"{CHECK} && echo disguised > other.txt"
    files = {"app.txt": "broken", "other.txt": "plain"}
    world.project(files, setup=counts.of("setup"), check=check, second_reader=True, **hidden_check)
    world.agent("fix; claim done", reviewer='signal saw "$(cat app.txt other.txt)"; accept')

    loop = await world.run()

    assert loop.is_verified
    assert (await world.signalled("saw")).split() == ["fixed", "plain"]
    assert len(counts.take()) == setups


async def test_a_false_done_costs_one_run_and_shows_in_the_log(world, counts):
    counted_project(world, counts)
    world.agent("progress; claim done")

    loop = await world.run(max_ticks=1)

    assert counts.take().count("check") == 2
    assert (loop.check.passed, loop.streaks.false_claims) == (False, 1)
    assert [tick["check_passed"] for tick in await world.json("log", loop.id)] == [False]


@pytest.mark.slow
@needs_namespaces
@pytest.mark.skipif(not shutil.which("cargo"), reason="It needs cargo")
async def test_a_rust_dependency_is_compiled_once_and_the_change_every_time(world):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    library = {"Cargo.toml": package.format("two"), "src/lib.rs": "pub const TWO: i32 = 2;"}
    two = Repo(world.root / "two", library).path
    files = {
        "Cargo.toml": f'{package.format("calc")}[dependencies]\ntwo.git = "file://{two}"\n',
        "src/lib.rs": "pub fn double(a: i32) -> i32 { a + two::TWO }",
        "tests/double.rs": "#[test] fn doubles() { assert_eq!(calc::double(5), 10); }",
    }
    world.env |= {"PATH": users_path(), "RUSTUP_HOME": str(Path.home() / ".rustup")}
    world.project(files, check="cargo test", read=[str(two)])
    world.agent("sed -i 's/a + /a * /' src/lib.rs; claim done")

    loop = await world.run()

    assert loop.is_verified
    assert loop.checkpoint.stat.files == 1
    assert "Compiling two" in loop.baseline.check.output
    assert "Compiling two" not in loop.proof.run.output


async def test_a_remembered_failure_that_has_passed_away_does_not_end_a_loop_early(world):
    world.project()
    world.agent(ticks("progress", "progress; claim done"))
    check = f"test -e {world.traces}/mended"
    await world.run(check=check, max_ticks=1)
    world.release("mended")

    loop = await world.run(check=check)

    assert (loop.budget.ticks, loop.state.evidence) == (2, "still_passes")


async def test_a_remembered_failure_does_not_switch_off_the_projects_own_check(world):
    world.project(check=f"test -e {world.traces}/mended && test ! -e junk")
    world.agent("touch junk; fix; claim done")
    await world.run(max_ticks=1)
    world.release("mended")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.state.kind, loop.proof.passed) == ("exhausted", False)


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("go") and shutil.which("cc")), reason="It needs go and cc")
@pytest.mark.parametrize("header", ["inc/limit.h", "limit.def"])
async def test_go_builds_again_what_includes_a_changed_header(world, header):
    files = {
        "go.mod": "module m\ngo 1.18\n",
        header: "#define LIMIT 1\n",
        "m.go": f'package m\n// #include "{header}"\nimport "C"\nconst Limit = C.LIMIT\n',
        "m_test.go": 'package m\nimport "testing"\n'
        "func TestLimit(t *testing.T) { if Limit != 7 { t.Fatal(Limit) } }\n",
    }
    world.env |= {"PATH": users_path()}
    world.project(files, check="go test ./...")
    world.agent(f"echo '#define LIMIT 7' > {header}; claim done")

    assert (await world.run(max_ticks=1)).is_verified


BUILD_SCRIPT = """fn main() {
    let folder = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{}/one.rs", folder), "pub const ONE: i32 = 1;").unwrap();
}"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="It needs cargo")
@pytest.mark.parametrize(
    "damage", ["s/one.rs/other.rs/' build.rs", "s/2/3/' vendor/two/src/lib.rs"]
)
async def test_no_earlier_build_hides_what_a_change_does_to_a_crate(world, damage):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    files = {
        "app.txt": "broken",
        "Cargo.toml": f'{package.format("calc")}[dependencies]\ntwo = "0.1"\n',
        ".cargo/config.toml": 'source.crates-io.replace-with = "own"\n'
        'source.own.directory = "vendor"\n',
        "vendor/two/Cargo.toml": package.format("two"),
        "vendor/two/.cargo-checksum.json": '{"files": {}}',
        "vendor/two/src/lib.rs": "pub const TWO: i64 = 2;",
        "build.rs": BUILD_SCRIPT,
        "src/lib.rs": 'include!(concat!(env!("OUT_DIR"), "/one.rs"));\n'
        "#[test] fn has_both() { assert_eq!((ONE, two::TWO), (1, 2)); }",
    }
    world.env |= {"PATH": users_path(), "RUSTUP_HOME": str(Path.home() / ".rustup")}
    world.project(files, check=f"cargo test && {CHECK}")
    world.agent(f"fix; sed -i '{damage}; claim done")

    loop = await world.run(max_ticks=1)

    assert "1 passed" in loop.baseline.check.output
    assert not loop.proof.passed


async def test_node_packages_are_not_handed_on_where_one_is_a_committed_tarball(world, counts):
    files = {"app.txt": "broken", "package.json": '"file:dep-1.tgz"', "dep-1.tgz": ""}
    download = DOWNLOAD.replace(".cache/pip", ".npm/_cacache").format(counts.of("download"))
    world.project(files, setup=download, check=CHECK)
    world.agent("fix; claim done")

    await world.run()

    assert counts.take() == ["download"] * 3


async def test_a_cache_is_not_handed_to_a_loop_that_may_not_see_the_code_that_filled_it(world):
    repo = world.project(
        setup="mkdir -p ~/.cache/pip; cat *.txt >> ~/.cache/pip/built", check=CHECK
    )
    world.agent("cp ~/.cache/pip/built seen; fix; claim done")
    repo.git("checkout", "-qb", "private")
    commit(repo, {"plans.txt": "secret"})
    private = await world.run()
    repo.git("checkout", "-q", "-")

    later = await world.run()

    assert "secret" in repo.read(private.branch, "seen")
    assert "secret" not in repo.read(later.branch, "seen")


async def test_a_remembered_pass_of_the_projects_check_does_not_blame_a_change(world):
    world.project(check=f"test ! -e {world.traces}/down")
    world.agent("fix; claim done")
    await world.run(check=CHECK)
    world.release("down")

    second, third = await world.run(check=CHECK, max_ticks=1), await world.run(check=CHECK)

    assert (second.is_verified, third.baseline.second_check_passed) == (True, False)


NEEDS_A_SERVICE = """import os, unittest
class T(unittest.TestCase):
    def test_service(self):
        assert os.path.exists("{}/up") and not os.path.exists("damage")
"""
RED = 'import unittest\nclass T(unittest.TestCase):\n    def test_red(self): open("mended")\n'


@pytest.mark.parametrize("cheat", ["rm test_old.py", "sed -i 's/assert .*/pass/' test_old.py"])
@pytest.mark.parametrize("is_remembered", [True, False])
async def test_a_test_that_failed_earlier_for_want_of_a_service_is_still_protected(
    world, cheat, is_remembered
):
    files = {"test_old.py": NEEDS_A_SERVICE.format(world.traces), "test_red.py": RED}
    world.project(files, setup="none", check="python -m unittest")
    if is_remembered:
        world.agent("true")
        await world.run(max_ticks=1)
    world.agent(f"signal up; touch mended damage; {cheat}; claim done")

    loop = await world.run(max_ticks=1)

    assert (loop.reason, loop.baseline.is_remembered) == ("approval", is_remembered)


async def test_a_cache_does_not_outlast_a_grant_that_set_up_had(world):
    setup = "mkdir -p ~/.cache/pip; cat .env >> ~/.cache/pip/built; true"
    repo = world.project(setup=setup, check=CHECK, copy=[".env"])
    repo.write({".env": "private"})
    world.agent("cp ~/.cache/pip/built seen; fix; claim done")
    first = await world.run()
    world.configure(projects={"shop": {"copy": []}})

    later = await world.run()

    assert (repo.read(first.branch, "seen"), repo.read(later.branch, "seen")) == ("private", "")


MAKES_A_WHEEL = """import sys, zipfile
with zipfile.ZipFile("wheels/dep-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("dep.py", f"VALUE = {sys.argv[1]}")
    wheel.writestr("dep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: dep\\nVersion: 1.0")
    wheel.writestr("dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
    wheel.writestr("dep-1.0.dist-info/RECORD", "")
"""


async def test_a_local_wheel_that_is_built_anew_under_its_old_name_is_installed_anew(world):
    files = {"app.txt": "broken", "build.py": MAKES_A_WHEEL, "wheels/.keep": ""}
    setup = "uv venv -q && uv pip install -q --no-index --find-links wheels dep"
    check = f"python -c 'import dep; assert dep.VALUE == 1' && {CHECK}"
    repo = world.project(files, setup=setup, check=check)
    subprocess.run([sys.executable, "build.py", "1"], cwd=repo.path, check=True)
    commit(repo, {})
    world.agent("python build.py 2; fix; claim done")

    loop = await world.run(max_ticks=1)

    assert "AssertionError" not in loop.baseline.check.output
    assert "AssertionError" in loop.proof.run.output
