import sys
import time

import pytest

from treadle_core.workspace.checkout import CannotCopyIn

IGNORING = {"app.txt": "broken\n", ".gitignore": "*.out\nbuild/\n"}
MAKE = "mkdir build; echo a > build/a; echo b > b.out; echo c > c.txt; echo tool >> app.txt"


@pytest.mark.parametrize("step", ["set_up", "check"])
@pytest.mark.parametrize("edit", ["true", ": > .gitignore", "printf '!*\\n' >> .gitignore"])
def test_what_set_up_or_the_check_made_stays_out_whatever_is_ignored(copy_of, step, edit):
    copy = copy_of(IGNORING)
    getattr(copy, step)(MAKE)
    copy.check("true")

    copy.tick(f"{edit}; echo mine > mine.txt")

    assert copy.files == {*IGNORING, "mine.txt"}
    assert copy.read("app.txt") == "broken\n"


def test_what_set_up_put_in_a_folder_of_its_own_stays_out_when_it_is_rewritten(copy_of):
    copy = copy_of(IGNORING)
    copy.set_up("mkdir out; echo a > 'out/made [1].txt'")

    assert copy.tick("echo b > 'out/made [1].txt'").commit == copy.base
    assert copy.shell("git status --short") == ""


def test_a_file_that_set_up_put_among_the_projects_is_not_lost_once_the_agent_edits_it(copy_of):
    copy = copy_of(IGNORING)
    copy.set_up("echo a | tee Cargo.lock settings.out untouched.txt")
    copy.check("true")

    copy.tick("echo mine | tee Cargo.lock settings.out")

    assert copy.files == {*IGNORING, "Cargo.lock"}
    assert (copy.workspace.ignored_files / "settings.out").read_text() == "mine\n"


def test_a_file_that_the_check_changed_counts_once_the_agent_edits_it(copy_of):
    copy = copy_of(IGNORING)
    copy.check(MAKE)

    copy.tick("echo mine > c.txt; echo fixed > app.txt")

    assert (copy.read("c.txt"), copy.read("app.txt")) == ("mine\n", "fixed\n")


def test_the_agents_file_in_a_folder_that_set_up_made_is_work(copy_of):
    copy = copy_of(IGNORING)
    copy.set_up("mkdir data; touch data/test.db")

    copy.tick("echo 'create table' > data/schema.sql")

    assert copy.files == {*IGNORING, "data/schema.sql"}


def test_a_folder_that_set_up_filled_stays_out_with_all_that_is_added_to_it(copy_of):
    copy = copy_of(IGNORING)
    copy.set_up("mkdir -p env/lib; cd env/lib; touch $(seq 150)")
    copy.check("true")

    assert copy.tick("touch env/lib/installed-later").commit == copy.base


def test_the_agents_ignored_file_is_work_once_it_is_no_longer_ignored(copy_of):
    copy = copy_of(IGNORING)
    copy.tick("echo needed > table.out")
    copy.set_up("true")
    copy.check("true")

    copy.tick("echo '!table.out' >> .gitignore")

    assert copy.read("table.out") == "needed\n"


def test_caches_of_tools_stay_out_even_against_a_negation(copy_of):
    copy = copy_of({".gitignore": "!node_modules/\n!*.pyc\n"})

    copy.tick("mkdir -p node_modules/x __pycache__; touch node_modules/x/i.js a.pyc __pycache__/b")

    assert copy.files == {".gitignore"}


def test_copied_files_stay_out_even_when_edited_and_forced_in(copy_of, tmp_path):
    copy = copy_of({".gitignore": ".env*\n"})
    source = tmp_path / "source"
    (source / "certs").mkdir()
    for name in (".env.test", "certs/key"):
        (source / name).write_text("private\n")
    copy.checkout.copy_in(source, ".env.test")
    copy.checkout.copy_in(source, "certs")

    copy.tick("""
        grep -q private certs/key; printf '!.env.test\\n!certs\\n' >> .gitignore
        echo more >> .env.test; git add -f .env.test certs; git commit -qm all
    """)

    assert copy.files == {".gitignore"}


@pytest.mark.parametrize("obstacle", ["ln -s ../../outside conf", "touch conf"])
def test_nothing_is_copied_in_through_a_link_or_over_a_file(copy_of, tmp_path, obstacle):
    copy = copy_of(IGNORING)
    for folder in ("source/conf", "outside"):
        (tmp_path / folder).mkdir()
    (tmp_path / "source/conf/key").write_text("private\n")
    copy.shell(obstacle)

    with pytest.raises(CannotCopyIn):
        copy.checkout.copy_in(tmp_path / "source", "conf/key")

    assert list((tmp_path / "outside").iterdir()) == []


def test_node_modules_among_committed_fixtures_is_work(copy_of):
    copy = copy_of({"test/fixtures/node_modules/old/index.js": ""})

    copy.tick(
        "for f in test/fixtures/node_modules/new node_modules/x; do mkdir -p $f; :>$f/a.js; done"
    )

    assert copy.files == {f"test/fixtures/node_modules/{p}" for p in ("old/index.js", "new/a.js")}


@pytest.mark.parametrize("rule", ["/test/fixtures/built/", "**/built/node_modules/"])
def test_new_fixtures_that_look_like_installed_packages_are_work_unless_ignored(copy_of, rule):
    copy = copy_of({".gitignore": f"{rule}\n"})
    work = ["test/fixtures/app/node_modules/dep/a", "test/fixtures/demo.egg-info/PKG-INFO"]

    paths = " ".join([*work, "test/fixtures/built/node_modules/dep/a"])
    copy.tick(f"for f in {paths}; do mkdir -p $(dirname $f); :>$f; done")

    assert copy.files == {".gitignore", *work}


def test_sources_are_work_though_cmake_was_run_among_them(copy_of):
    copy = copy_of({"app.txt": "a"})

    copy.tick("mkdir lib; cd lib; touch CMakeLists.txt a.c CMakeCache.txt")

    assert copy.files == {"app.txt", "lib/CMakeLists.txt", "lib/a.c"}


ENVIRONMENT = "pyvenv.cfg bin/activate bin/python3 lib/python3.11/site-packages/pip.py lib64"
BUILD = "CMakeCache.txt Makefile config.h src/a.md"


@pytest.mark.parametrize(
    ("folder", "of_the_tool", "work"),
    [
        ("scraper/", ENVIRONMENT, "scrape.py lib/helper.py data/urls.txt"),
        ("", ENVIRONMENT, "scrape.py bin/deploy.sh share/a.txt"),
        ("scripts/", "", "bin/activate bin/deploy"),
        ("build/", BUILD, "NOTES.md run.sh"),
        ("old/", "CMakeCache.txt", "toolchain.cmake src/a.c"),
        ("", "CMakeCache.txt", "a.c src/a.c"),
    ],
)
def test_what_is_written_beside_a_tools_files_is_work(copy_of, folder, of_the_tool, work):
    copy = copy_of({"old/a.txt": "a"})
    make = "for f in {}; do mkdir -p $(dirname {folder}$f); :>{folder}$f; done"

    copy.tick(make.format(f"{of_the_tool} {work}", folder=folder))
    copy.tick(make.format(of_the_tool.replace("pip", "six").replace("a.md", "b.md"), folder=folder))

    assert copy.files == {"old/a.txt", *(folder + name for name in work.split())}


@pytest.mark.slow
def test_a_real_environment_is_no_work_but_a_script_in_it_is(copy_of):
    copy = copy_of({"app.txt": "a"})

    copy.tick(f"{sys.executable} -m venv tools; echo true > tools/bin/deploy")

    assert copy.files == {"app.txt", "tools/bin/deploy"}


def test_a_further_work_tree_is_no_work(copy_of):
    copy = copy_of({"app.txt": "a"})

    copy.tick("git worktree add -q --detach .worktrees/old HEAD && echo b > new.txt")

    assert copy.files == {"app.txt", "new.txt"}


def test_an_edit_in_the_very_second_of_the_checkout_is_saved_later(copy_of):
    copy = copy_of({"app.txt": "old"})
    (copy.work / "app.txt").write_text("new")
    time.sleep(1.01 - time.time() % 1)

    copy.tick("true")

    assert copy.read("app.txt") == "new"
