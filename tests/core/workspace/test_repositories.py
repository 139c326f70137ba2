"""Repositories as people have them."""

from pathlib import Path

import pytest

from tests.harness.repo import Repo
from tests.harness.world import CHECK, ticks
from treadle_core.loop.events import Resume

pytestmark = pytest.mark.slow

KEY = "granted-canary-1234"


def cloned(world, *options):
    """The project is a developer's clone of another repository. Returns both."""
    origin = Repo(world.root / "origin", {"app.txt": "old\n", "lib/other.txt": "old\n"})
    origin.commit({"app.txt": "broken\n"})
    origin.git("tag", "--annotate", "--message=One", "v1")
    origin.commit({"lib/other.txt": "new\n"})
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", *options, origin.path.as_uri(), "../clone")
    world.project(repo=str(world.root / "clone"))
    return origin, Repo(world.root / "clone")


@pytest.mark.parametrize("checked_out", ["main", "private"])
async def test_an_unpushed_branch_and_other_loops_work_are_not_there(world, checked_out):
    origin, clone = cloned(world)
    origin.git("branch", "pushed")
    clone.git("fetch")
    clone.git("branch", "treadle/other", clone.commit({"other-loop.txt": "canary"}))
    clone.git("switch", "--create", "private", "origin/main")
    clone.git("tag", "private-tag", clone.commit({"plans.txt": "canary"}))
    clone.git("branch", "--force", "main", "origin/main")
    clone.git("switch", checked_out)
    world.agent("git cat-file --batch --batch-all-objects; git for-each-ref; git describe; fix")

    loop = await world.run(check=CHECK, base="main")

    assert loop.is_verified
    assert not any(word in loop.last_tick.output for word in ("canary", "private", "treadle/other"))
    assert all(word in loop.last_tick.output for word in ("origin/pushed", "v1-1-g"))


@pytest.mark.parametrize("kind", ["clone", "no remote", "url", "bare"])
async def test_a_check_over_changed_files_finds_origin_main(world, kind):
    origin, _ = cloned(world)
    origin.git("clone", "--bare", ".", "../bare")
    places = {"no remote": origin.path, "url": origin.path.as_uri(), "bare": world.root / "bare"}
    world.configure(projects={"shop": {"repo": str(places.get(kind, world.root / "clone"))}})
    world.agent("fix")
    changed = "git diff --name-only origin/main...HEAD; git diff --name-only main"

    loop = await world.run(check=f'[ "$(echo $({changed}))" = "app.txt app.txt" ]', max_ticks=1)

    assert loop.is_verified, loop.check.output


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
@pytest.mark.parametrize("base", ["HEAD", "v1"])
async def test_a_partial_clone_runs(world, left_out, base):
    _, clone = cloned(world, f"--filter={left_out}")
    world.agent("git log --oneline && cat lib/other.txt && fix")

    loop = await world.run(check=CHECK, base=base)

    assert loop.is_verified, loop.state
    assert clone.read(loop.branch, "app.txt") == "fixed"


async def test_a_partial_clone_needs_no_remote_for_what_it_has_checked_out(world):
    origin, _ = cloned(world, "--filter=blob:none")
    origin.path.rename(world.root / "gone")
    world.agent("fix")

    assert (await world.run(check=CHECK)).is_verified


@pytest.mark.parametrize("rule", ["*.py text eol=lf", "* text=auto eol=crlf", "*.py text ident"])
async def test_a_file_from_before_a_rule_for_line_endings_is_not_work(world, rule):
    repo = world.project()
    (repo.path / "test_old.py").write_bytes(b"a = '$Id: 1 $'\r\nb = 2\n")
    repo.commit({})
    repo.write({".gitattributes": f"{rule}\n"})
    repo.git("add", ".gitattributes")
    repo.git("commit", "--message=Add a rule")
    world.agent("touch test_old.py; fix")

    loop = await world.run(check=CHECK)

    assert loop.is_verified
    assert repo.git("diff", "--name-only", "main", loop.branch) == "app.txt"


@pytest.mark.parametrize("settings", [{}, {"clean": "rev", "required": "true"}])
@pytest.mark.parametrize("first", ["true", "rm .gitattributes"])
async def test_a_file_that_needs_a_filter_is_never_committed_without_it(world, settings, first):
    repo = world.project({"app.txt": "broken\n", ".gitattributes": "secrets/** filter=crypt\n"})
    for key, value in settings.items():
        repo.git("config", f"filter.crypt.{key}", value)
    world.agent(ticks(first, "mkdir secrets; echo canary > secrets/db; fix; claim done", "true"))

    loop = await world.run(check=CHECK, max_ticks=3)

    assert loop.phase == "exhausted"
    assert "canary" not in repo.git("log", "--patch", loop.branch)
    assert "secrets/db must pass through the git filter “crypt”" in world.prompt(loop, 3)


async def test_a_filter_that_git_can_do_without_holds_nothing_back(world):
    repo = world.project({"app.txt": "broken\n", ".gitattributes": "*.txt filter=tidy\n"})
    repo.git("config", "filter.tidy.clean", "cat")
    world.agent("fix")

    assert (await world.run(check=CHECK)).is_verified


@pytest.mark.parametrize(
    "leak", ["echo key=$AGENT_KEY > .env", "touch $AGENT_KEY", "ln -s $AGENT_KEY a"]
)
async def test_a_granted_key_never_reaches_the_branch(world, leak):
    world.env["AGENT_KEY"] = KEY
    repo = world.project()
    world.agent(ticks(f"{leak}; fix; claim done", "git clean -f; claim done"), env=["AGENT_KEY"])

    loop = await world.run(check=CHECK)

    assert (loop.is_verified, loop.budget.ticks) == (True, 2)
    assert "holds a key that was granted" in world.prompt(loop, 2)
    assert KEY not in repo.git("log", "--patch", loop.branch)


async def test_a_granted_value_that_the_project_already_has_is_no_secret(world):
    world.env["TEST_KEY"] = KEY
    world.project({"app.txt": "broken\n", "fixtures.txt": KEY}, env=["TEST_KEY"])
    world.agent("cp fixtures.txt more.txt; fix")

    assert (await world.run(check=CHECK)).is_verified


@pytest.mark.on("sqlite", "postgres")
async def test_an_ignored_report_is_named_and_outlasts_prune(world):
    world.project({"app.txt": "broken\n", ".gitignore": "*.log\nout/\ntarget/\n"})
    build = "mkdir -p out target/a; touch target/a/{1..150}.rs; echo built | tee out/a.o check.log"
    world.agent(
        ticks(
            f"{build}; echo draft | tee out/report.md scratch.log",
            "rm scratch.log; echo final > out/report.md; fix",
        )
    )

    loop = await world.run(check=f"echo ran > check.log; {CHECK}")

    assert "git ignores out/report.md\n" in (await world.cli("status", loop.id)).stdout
    await world.cli("prune", "--older-than", "0", "--apply")
    [kept] = (await world.json("status", loop.id))["ignored_files"]
    assert Path(kept).read_text() == "final\n"


async def test_scratch_material_is_not_work(world):
    repo = world.project()
    world.agent("""
        mkdir -p env/bin cache build; touch env/{pyvenv.cfg,bin/activate} cache/{CACHEDIR.TAG,a}
        touch build/{CMakeCache.txt,Makefile} nohup.out .app.txt.swp; fix
        mkdir -p {py,js}/build/lib py/build/bdist.linux; touch {py,js}/build/lib/a
    """)

    loop = await world.run(check=CHECK)

    assert (repo.files(loop.branch), loop.ignored) == ({"app.txt", "js/build/lib/a"}, None)


async def test_the_password_in_a_granted_address_is_held_back_in_any_spelling(world):
    world.env["DATABASE_URL"] = "postgres://shop:s3cret%40of%20ours@db.test/shop"
    repo = world.project(env=["DATABASE_URL"])
    world.agent("echo 's3cret@of ours' > plain; echo s3cret%40of%20ours > quoted; fix")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert repo.files(loop.branch) == {"app.txt"}


@pytest.mark.parametrize("when", ["before the end", "after the end"])
async def test_the_bundle_can_be_fetched_after_its_base_is_force_pushed_away(world, when):
    origin = Repo(world.root / "origin", {"app.txt": "broken\n"})
    origin.commit({"regretted.txt": ""})
    world.project(repo=origin.path.as_uri())
    world.agent("signal working; await go; fix")
    loop = world.start(check=CHECK)

    async with world.driving():
        await world.signalled("working")
        if when == "before the end":
            origin.git("reset", "--hard", "HEAD~")
        world.release("go")
        loop = await world.at_rest(loop)
    if when == "after the end":
        origin.git("reset", "--hard", "HEAD~")

    bundles = [loop.delivery.place, *(loop.delivery.files if when == "before the end" else ())]
    for number, bundle in enumerate(bundles):
        origin.git("clone", "--no-local", ".", f"../fresh-{number}")
        fresh = Repo(world.root / f"fresh-{number}")
        fresh.git("fetch", bundle, f"{loop.branch}:{loop.branch}")
        assert fresh.read(loop.branch, "app.txt") == "fixed"
    assert "requires this ref" in origin.git("bundle", "verify", *loop.delivery.files)


async def test_a_branch_called_treadle_does_not_keep_the_result_from_its_repository(world):
    repo = world.project()
    repo.git("branch", "treadle")
    world.agent("progress")
    first = await world.run(max_ticks=1)

    loop = await world.drive(world.engine.control(first.id, Resume(by="operator", max_ticks=2)))

    assert (loop.delivery.form, loop.branch) == ("branch", f"treadle-{loop.id}")
    assert repo.read(loop.branch, "work.txt") == "tick 1\ntick 2"


async def test_a_remote_that_takes_no_push_is_found_before_any_spend(world):
    origin, _ = cloned(world)
    origin.git("config", "receive.unpackLimit", "no number")
    world.agent("fix")

    loop = await world.run(check=CHECK, ship=True)

    assert (loop.reason, world.runs()) == ("shipping", [])
    origin.git("config", "--unset", "receive.unpackLimit")
    loop = await world.drive(world.engine.control(loop.id, Resume(by="operator")))
    assert origin.read(loop.branch, "app.txt") == "fixed"


@pytest.mark.parametrize("name", ["master", "trunk"])
async def test_the_default_branch_may_have_any_name(world, name):
    world.project().git("branch", "--move", name)
    world.agent("fix")

    assert (
        await world.run(check=f"! git diff --quiet origin/{name} && git log {name}")
    ).is_verified


@pytest.mark.parametrize(("name", "value"), [("DB_PASS", KEY), ("DB_URL", f"pg://me:{KEY}@db/x")])
async def test_a_granted_password_is_held_back_too(world, name, value):
    world.env[name] = value
    repo = world.project(env=[name])
    world.agent(f"echo ${name} > settings.ini; fix")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.phase, repo.files(loop.branch)) == ("exhausted", {"app.txt"})


async def test_a_check_that_reads_an_encrypted_file_is_told_how_to_get_it(world):
    repo = world.project({"app.txt": "", "key": "cipher", ".gitattributes": "key filter=crypt"})
    repo.write({"key": "plain"})
    world.agent("fix")
    check = f"grep -q plain key && {CHECK}"

    assert (
        "under the project's `copy`" in (await world.run(check=check)).state.reason.obstacle.detail
    )
    world.configure(projects={"shop": {"copy": ["key"]}})
    assert (await world.run(check=check)).is_verified


async def test_the_agent_finds_pnpms_store_where_set_up_left_it(world):
    world.project()
    world.agent("cmp store <(echo $PNPM_HOME) && fix")
    setup = "mkdir -p ~/.local/share/pnpm; echo ~/.local/share/pnpm > store"

    assert (await world.run(setup=setup, check=CHECK, max_ticks=1)).is_verified
