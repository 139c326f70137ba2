import shutil

import pytest

from tests.harness.repo import Repo
from treadle_core.workspace.git import GitError
from treadle_core.workspace.ignored_files import kept_copies
from treadle_core.workspace.submodules import fetch_submodules

pytestmark = pytest.mark.slow

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")


def pin(repo, path, url, commit, extra=""):
    repo.write({".gitmodules": f'[submodule "{path}"]\npath = {path}\nurl = {url}\n{extra}'})
    repo.git("add", ".gitmodules")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    repo.git("commit", "-m", "Add a submodule")
    return repo.git("rev-parse", "HEAD")


@pytest.fixture
def shop(tmp_path):
    """Holds `lib`, which holds `core`. Both have moved on since they were pinned."""
    core, lib, shop = (
        Repo(tmp_path / name, {name: "pinned\n"}) for name in ("core", "lib", "shop")
    )
    pinned = pin(lib, "inner", "../core", core.git("rev-parse", "HEAD"))
    pin(shop, "vendor/lib", "../lib", pinned)
    core.commit({"core": "newer\n"})
    lib.commit({"lib": "newer\n"})
    return shop


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_nested_submodules_are_filled_in_at_their_pinned_versions(copy_of, shop, scheme):
    copy = copy_of(f"{scheme}{shop.path}")

    assert copy.shell("cat vendor/lib/lib vendor/lib/inner/core") == "pinned\npinned"
    saved = copy.tick("echo fixed > shop")
    assert (saved.stat.files, saved.left_out) == (1, ())
    assert copy.modes["vendor/lib"] == "160000"


@pytest.mark.parametrize("path", ["vendor/lib/lib", "vendor/lib/new", "vendor/lib/inner/core"])
def test_an_edit_in_a_submodule_is_reported_until_it_is_put_back(copy_of, shop, path):
    copy = copy_of(shop.path)

    [reason] = copy.tick(f"echo edited > {path}").left_out
    copy.check("true")

    assert reason.startswith(f"{path} is inside a submodule")
    assert copy.tick("true").left_out == (reason,)
    assert kept_copies(copy.checkout.dirs) == [path]
    assert "puts back" in copy.tick("rm -r vendor/lib").left_out[0]
    saved = copy.tick("grep -q pinned vendor/lib/lib; grep -q pinned vendor/lib/inner/core")
    assert (saved.commit, saved.left_out) == (copy.base, ())


@pytest.mark.parametrize("step", ["set_up", "check"])
def test_building_inside_a_submodule_is_no_edit(copy_of, shop, step):
    copy = copy_of(shop.path)
    getattr(copy, step)("touch vendor/lib/lib.o; echo configured >> vendor/lib/inner/core")

    assert copy.tick("echo fixed > shop").left_out == ()


def test_a_commit_made_inside_a_submodule_does_not_move_its_pin(copy_of, shop):
    copy = copy_of(shop.path)

    saved = copy.tick("cd vendor/lib; git commit --allow-empty -qm mine")

    assert saved.commit == copy.base


def test_a_submodule_that_is_not_to_be_updated_is_not_fetched(copy_of, tmp_path):
    repo = Repo(tmp_path / "app", {"a": "a\n"})
    pin(repo, "private", "../missing", "1" * 40, "update = none\n")

    assert list((copy_of(repo.path).work / "private").iterdir()) == []


def test_a_remote_repository_cannot_name_a_local_one_as_a_submodule(copy_of, tmp_path):
    private = Repo(tmp_path / "private", {"secret": "x\n"})
    repo = Repo(tmp_path / "app", {"a": "a\n"})
    pin(repo, "loot", private.path, private.git("rev-parse", "HEAD"))
    copy = copy_of(repo.path)

    with pytest.raises(GitError, match="names a local one"):
        fetch_submodules(copy.checkpoints, copy.base, "http://127.0.0.1:9/app.git", copy.work)


async def test_an_edit_in_a_submodule_blocks_done(world, tmp_path):
    lib = Repo(tmp_path / "lib", {"lib.txt": "pinned\n"})
    pin(world.project(), "lib", lib.path, lib.git("rev-parse", "HEAD"))
    world.agent("fix; echo edited > lib/lib.txt; claim done")

    loop = await world.run(check="grep -q fixed app.txt", max_ticks=2)

    assert loop.state.kind == "exhausted"
    assert "lib/lib.txt is inside a submodule" in world.prompt(loop, 2)


async def test_gits_own_commands_work_on_submodules(world, shop):
    world.configure(projects={"shop": {"repo": str(shop.path)}})
    world.agent("echo fixed > shop; claim done")
    check = f"""set -e
        git submodule update --init --recursive
        test $(git -C vendor/lib rev-parse HEAD) = {shop.git("rev-parse", "HEAD:vendor/lib")}
        git -C vendor/lib/inner log -p | grep pinned
        git ls-files --recurse-submodules | grep vendor/lib/inner/core
        test -z "$(git status --short vendor)"
        grep fixed shop"""

    loop = await world.run(check=check, max_ticks=1)

    assert (loop.state.kind, loop.checkpoint.stat.files) == ("done", 1)


@needs_lfs
async def test_lfs_files_are_filled_in_and_handed_back(world):
    repo = world.project({".gitattributes": "*.bin filter=lfs -text\n"})
    repo.git("lfs", "install", "--local")
    repo.commit({"old.bin": "old content\n"})
    world.env["PATH"] += f":{shutil.which('git-lfs').removesuffix('/git-lfs')}"
    world.agent("""
        rm old.bin; git checkout old.bin && echo new content > new.bin
        git diff --quiet || rm new.bin
    """)

    loop = await world.run(check="grep -q 'old content' old.bin && grep -q 'new content' new.bin")

    assert loop.is_verified
    assert repo.read(loop.branch, "new.bin").startswith("version https://git-lfs")
    repo.git("switch", loop.branch)
    assert (repo.path / "new.bin").read_text() == "new content\n"
