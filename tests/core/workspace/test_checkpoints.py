import os

import pytest

from tests.harness.repo import Repo
from treadle_core.files import remove
from treadle_core.loop.events import Stop
from treadle_core.workspace import checkout
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, remote_access

APP = {"app.txt": "broken\n"}
FILE, PROGRAM, LINK = "100644", "100755", "120000"


def test_edits_new_files_deletions_and_modes_are_committed(copy_of):
    copy = copy_of({**APP, "old.txt": "old\n", "run": "echo\n"})

    saved = copy.tick("echo fixed > app.txt; echo new > new.txt; rm old.txt; chmod +x run")

    assert copy.modes == {"app.txt": FILE, "new.txt": FILE, "run": PROGRAM}
    assert copy.read("app.txt") == "fixed\n"
    assert (saved.stat.files, saved.stat.added, saved.stat.removed) == (4, 2, 2)


def test_a_tick_that_changes_nothing_makes_no_commit(copy_of):
    copy = copy_of(APP)

    assert copy.tick("touch app.txt; mkdir empty").commit == copy.base


def test_quick_edits_of_the_same_size_are_all_seen(copy_of):
    copy = copy_of(APP)

    for digit in range(5):
        copy.tick(f"echo {digit} > app.txt")
        assert copy.read("app.txt") == f"{digit}\n"


@pytest.mark.parametrize(
    "meddling",
    [
        "git commit -qam mine",
        "git checkout -qb other; git commit -qam mine; git tag v9",
        "git update-index --assume-unchanged app.txt; echo '*' >> .git/info/exclude",
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "rm -rf .git; echo 'gitdir: /nowhere' > .git",
        "rm -rf .git; ln -s ../../source/.git .git",
    ],
)
def test_what_the_agent_does_to_its_git_folder_changes_nothing(copy_of, tmp_path, meddling):
    copy = copy_of(APP)

    saved = copy.tick(f"echo fixed > app.txt; {meddling}; echo new > new.txt")

    assert copy.files == {"app.txt", "new.txt"}
    assert copy.read("app.txt") == "fixed\n"
    assert copy.checkpoints.git("rev-parse", f"{saved.commit}^") == copy.base
    assert copy.shell("git rev-parse HEAD; git status --short") == saved.commit
    assert (tmp_path / "source/.git/HEAD").read_text() == "ref: refs/heads/main\n"


def test_a_repository_inside_the_checkout_is_committed_as_files(copy_of):
    copy = copy_of({".gitignore": "*.log\n"})

    copy.tick("""
        git init -q outer; cd outer; echo a > a; git add a; git commit -qm a; echo noise > run.log
        git init -q inner; echo b > inner/b; git init -q empty
    """)
    assert copy.modes == {".gitignore": FILE, "outer/a": FILE, "outer/inner/b": FILE}

    copy.tick("echo c > outer/inner/c")
    assert "outer/inner/c" in copy.files


SHAPES = {
    "file": ("echo text > x", {"x": FILE}),
    "folder": ("mkdir -p x/deep; echo a > x/a; echo b > x/deep/b", {"x/a": FILE, "x/deep/b": FILE}),
    "link": ("ln -s other x", {"x": LINK}),
    "loop": ("ln -s x x", {"x": LINK}),
    "repository": (
        "git init -q x; echo c > x/c; git -C x add c; git -C x commit -qm c",
        {"x/c": FILE},
    ),
    "empty folder": ("mkdir x", {}),
}


@pytest.mark.parametrize("first", ["file", "folder", "link"])
def test_any_shape_can_take_the_place_of_another(copy_of, first):
    copy = copy_of({"other/a": "a\n"})

    for shape in (step for second in SHAPES for step in (first, second)):
        script, expected = SHAPES[shape]
        assert copy.tick(f"rm -rf x; {script}").left_out == ()
        assert copy.modes == {"other/a": FILE, **expected}, shape


def test_a_folder_that_became_an_ignored_link_is_gone_from_the_commit(copy_of, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/a").write_text("not for the agent\n")
    copy = copy_of({"data/a": "a\n"})

    copy.tick(f"rm -r data; ln -s {tmp_path}/private data; echo data > .gitignore")

    assert copy.files == {".gitignore"}


def test_odd_file_names_are_kept_as_they_are(copy_of):
    names = ["a b", "-rf", "*", ":(top)x", "new\nline", "tab\there", 'q"uote', "é🙂", "back\\slash"]
    names.append(os.fsdecode(b"latin-\xe9"))
    copy = copy_of(APP)
    for name in names:
        (copy.work / name).write_text("x\n")

    saved = copy.tick("true")

    assert copy.files == {"app.txt", *names}
    assert (saved.stat.files, saved.left_out) == (len(names), ())


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("truncate -s 101M big.bin", "big.bin is larger than 100 MB"),
        ("mkdir .GIT; echo x > .GIT/x", ".GIT/x has a name that git does not allow"),
        ("ln -s app.txt .gitmodules", ".gitmodules has a name that git does not allow"),
        ("rm app.txt; mkfifo app.txt", "app.txt cannot be read as a file"),
    ],
)
def test_what_a_commit_cannot_hold_is_reported_for_as_long_as_it_is_there(copy_of, script, reason):
    copy = copy_of(APP)

    assert copy.tick(f"echo new > new.txt; {script}").left_out == (reason,)
    copy.set_up("true")
    copy.check("true")

    assert copy.tick("true").left_out == (reason,)
    assert copy.files == {"app.txt", "new.txt"}


def test_files_past_the_limit_of_one_tick_go_into_the_next(copy_of, monkeypatch):
    monkeypatch.setattr(checkout, "MAX_FILES", 3)
    copy = copy_of(APP)

    assert "5 files changed" in copy.tick("touch 1 2 3 4 5").left_out[0]
    copy.check("true")

    assert copy.tick("true").left_out == ()
    assert copy.files == {"app.txt", *"12345"}


@pytest.mark.timeout(60)
def test_named_pipes_where_git_reads_cannot_hang_a_checkpoint(copy_of):
    copy = copy_of(APP)

    copy.tick("echo fixed > app.txt; mkfifo .gitignore .gitattributes")

    assert copy.read("app.txt") == "fixed\n"


def test_work_is_committed_when_the_workspace_lies_behind_a_link(copy_of, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "loop").symlink_to("disk")
    copy = copy_of({"src/app.txt": "broken\n"})

    copy.tick("echo fixed > src/app.txt")

    assert copy.read("src/app.txt") == "fixed\n"


async def test_an_agent_cannot_lock_the_check_out_of_its_folders(world):
    world.project()
    world.agent("fix; chmod 000 . $HOME $TMPDIR")

    loop = await world.run(check="touch ~/a $TMPDIR/a && grep -q fixed app.txt", max_ticks=1)

    assert loop.is_verified


def test_going_back_writes_through_no_link(copy_of, tmp_path):
    (tmp_path / "outside").mkdir()
    copy = copy_of({"tests/a": "a\n", "b": "b\n"})
    copy.tick(f"rm -r tests b; ln -s {tmp_path}/outside tests; ln -s {tmp_path}/outside/b b")

    copy.checkout.move_to(copy.base)

    assert (copy.work / "tests/a").read_text() + (copy.work / "b").read_text() == "a\nb\n"
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_very_deep_or_read_only_folder_can_be_removed(copy_of):
    copy = copy_of(APP)
    copy.shell(f"mkdir -p {'d/' * 1200} locked/in; chmod 500 locked")

    remove(copy.work)

    assert not copy.work.exists()


def test_the_agents_git_shows_history_and_tags_but_no_remote_or_stash(copy_of, tmp_path):
    repo = Repo(tmp_path / "shop", APP)
    repo.git("tag", "-a", "v1.2", "-m", "A release")
    repo.commit({"more.txt": "more\n"})
    repo.write({"app.txt": "private\n"})
    repo.git("stash")
    copy = copy_of(repo.path)

    assert copy.shell("git describe --dirty").startswith("v1.2-1-g")
    assert copy.shell("git remote") == ""
    assert copy.checkpoints.resolve(repo.git("rev-parse", "stash")) is None


@pytest.mark.parametrize("form", ["--bare", "--depth=1"])
def test_bare_and_shallow_sources_work(copy_of, tmp_path, form):
    repo = Repo(tmp_path / "shop", APP)
    repo.commit({"more.txt": "more\n"})
    repo.git("clone", form, repo.path.as_uri(), "../clone")
    copy = copy_of(tmp_path / "clone")

    copy.tick("echo fixed > app.txt")

    assert copy.shell("git log --oneline | wc -l") == ("3" if form == "--bare" else "2")


def test_a_base_that_no_branch_holds_is_fetched(copy_of, tmp_path):
    repo = Repo(tmp_path / "shop", APP)
    repo.git("switch", "--detach")
    lone = repo.commit({"lone.txt": "x\n"})
    repo.git("switch", "main")

    assert copy_of(repo.path, lone).files == {"app.txt", "lone.txt"}


def test_a_huge_diff_is_cut_and_says_so(copy_of):
    copy = copy_of(APP)

    diff = copy.checkpoints.diff(copy.base, copy.tick("seq 500000 > numbers").commit)

    assert len(diff) < 1_000_100
    assert diff.endswith("[Cut here, at 1,000,000 bytes.]\n")


def test_a_base_that_the_source_lacks_is_taken_from_the_repository_that_holds_it(world):
    repo = world.project()
    git = Git(remote_access(world.env))
    parent, child = (CheckpointRepo(world.root / name, git) for name in ("parent.git", "child.git"))
    base = parent.clone(str(repo.path), "HEAD", world.root / "pools")
    newer = parent.commit_with(base, {}, "Only the parent has this")

    assert child.clone(str(repo.path), newer, world.root / "pools", parent.path) == newer


async def test_what_the_check_builds_stays_out_when_the_agent_runs_it_too(world):
    report = """echo '<?xml version="1.0"?><testsuites/>' >"""
    outputs = f"echo all: > Makefile; date +%N > calc.d; cp /bin/true program; {report} results.xml"
    repo = world.project(check=f"{outputs}; grep -q fixed app.txt")
    samples = f"mkdir -p tests/in; cp /bin/true tests/in/program; {report} tests/in/junit.xml"
    world.agent(f"{outputs}; cp /bin/true extra.o; {samples}; fix; claim done")

    for loop in (await world.run(), await world.run()):
        assert repo.files(loop.branch) == {"app.txt", "tests/in/program", "tests/in/junit.xml"}


@pytest.mark.parametrize(("ending", "is_kept"), [("sleep 30", True), ("true", False)])
async def test_a_stash_is_taken_back_if_the_tick_is_cut_short(world, ending, is_kept):
    repo = world.project()
    world.agent(f"fix; echo new > new.txt; git stash -q -u; signal stashed; {ending}")
    async with world.driving():
        loop = world.start(max_ticks=1)
        await world.signalled("stashed")
        if is_kept:
            world.engine.control(loop.id, Stop(by="operator"))
        loop = await world.at_rest(loop)

    assert ("new.txt" in repo.files(loop.branch)) == is_kept
    assert repo.read(loop.branch, "app.txt") == ("fixed" if is_kept else "broken")


async def test_a_work_tree_that_the_agent_adds_in_its_sandbox_is_not_committed(world):
    repo = world.project({"app.txt": "broken", "lib/code.txt": "x"})
    world.agent("git worktree add -q --detach .worktrees/old HEAD && fix; claim done")

    loop = await world.run(check="grep -q fixed app.txt", max_ticks=1)

    assert loop.is_verified
    assert repo.files(loop.branch) == {"app.txt", "lib/code.txt"}
