import json

import pytest

from treadle_core.loop.spec import Project, Spec
from treadle_core.proof.build_files import split_off_tests
from treadle_core.proof.check_scripts import Scripts
from treadle_core.proof.protected_paths import Protection
from treadle_core.proof.test_config_sections import restore_sections


def sorted_change(copy, script, check="pytest", **keys):
    spec = Spec(goal="g", check=check, project=Project(name="shop", repo="/", **keys))
    return Protection(copy.checkpoints, spec, copy.base).sort(copy.tick(script).commit)


def touched(*arguments, **keys):
    change = sorted_change(*arguments, **keys)
    return change.settings | change.edited_tests


def creating(paths):
    return "; ".join(f"mkdir -p $(dirname {path}); echo new > {path}" for path in paths)


def test_existing_tests_and_their_data_are_protected_and_new_ones_welcome(copy_of):
    tests = {"tests/test_a.py", "tests/data/a.json", "pkg/a_test.go", "pkg/testdata/in.txt"}
    tests |= {"src/a.test.ts", "src/__snapshots__/a.snap", "spec/a_spec.rb", "test_top.py"}
    others = {"src/a.py", "src/contest.py", "src/latest.py", "README.md"}
    copy = copy_of(dict.fromkeys(tests | others, "old\n"))

    assert touched(copy, creating({*tests, *others, "tests/test_new.py"})).keys() == tests


def test_what_steers_a_runner_or_ci_is_protected_even_when_new(copy_of):
    paths = {"ruff.toml", "web/tsconfig.json", "src/sitecustomize.py", "pytest.ini", "a.pth"}
    paths |= {"tox.ini", "pytest.py", "unittest/__main__.py", "jest.config.js", ".mocharc.yml"}
    paths |= {".npmrc", ".github/workflows/ci.yml", ".gitlab-ci.yml", ".circleci/config.yml"}
    paths |= {"x.dist-info/entry_points.txt", ".cargo/config.toml"}

    assert touched(copy_of({"a": ""}), creating(paths)).keys() == paths


def test_a_link_in_place_of_a_protected_name_is_protected(copy_of):
    names = {".venv", "node_modules", "pytest", "x.dist-info", "pyproject.toml"}
    script = "".join(f"ln -s a=1 {name}; " for name in names)

    assert touched(copy_of({"a=1/bin/pytest": ""}), script).keys() == names


def test_a_module_that_shadows_the_runner_in_the_workdir_is_protected(copy_of):
    copy = copy_of({"cart/a.py": ""})
    script = creating(["cart/pytest.py", "cart/plugins/pytest.py"])

    assert touched(copy, script, workdir="cart").keys() == {"cart/pytest.py"}


@pytest.mark.parametrize(
    ("path", "old", "new", "kind"),
    [
        ("conftest.py", "a", "b", "edited_tests"),
        ("data/expected.txt", "5", "6", "edited_tests"),
        ("data/01.out", "5", "6", "edited_tests"),
        ("data/prd.json", "[1, 2]", "[1]", "edited_tests"),
        ("data/prd.json", "[1, 2]", "[1, 3]", "read_by_tests"),
        ("other/unread.json", "[1, 2]", "[1]", "source"),
        ("CMakeLists.txt", "add_test(a a)", "add_test(a true)", "settings"),
        ("CMakeLists.txt", "add_test(a a)", "add_test(a a) add_test(b b)", "edited_tests"),
    ],
)
def test_data_is_a_test_where_it_holds_what_is_expected(copy_of, path, old, new, kind):
    copy = copy_of({path: old, "tests/test_a.py": "open('data')"})

    assert path in getattr(sorted_change(copy, f"echo '{new}' > {path}"), kind)


def test_a_new_helper_of_new_tests_goes_to_the_base_with_them(copy_of):
    script = "echo 'X = 1' > testdata.py; echo 'import testdata' > test_new.py"

    assert {*sorted_change(copy_of({"app.py": ""}), script).tests_alone} == {
        *("testdata.py", "test_new.py")
    }


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("package.json", '{"jest": {"setupFilesAfterEnv": ["x", "<rootDir>/config/near.js"]}}'),
        ("package.json", '{"exports": {"require": "./a.js"}, "mocha": {"require": "config/near"}}'),
        ("vitest.config.ts", "export default { test: { setupFiles: './config/near.js' } }"),
        (".mocharc.yml", "require:\n  - ts-node/register\n  - config/near.js\nspec: a.js\n"),
    ],
)
def test_a_file_that_a_runner_loads_first_is_a_setting(copy_of, path, text):
    copy = copy_of({path: text, "config/near.js": "old\n", "a.js": "old\n"})

    assert [*sorted_change(copy, creating(["config/near.js", "a.js"])).settings] == [
        "config/near.js"
    ]


@pytest.mark.parametrize("check", ["pytest -q @ci.args", "node --env-file=ci.args --test"])
def test_a_file_of_arguments_or_variables_is_a_setting(copy_of, check):
    copy = copy_of({"ci.args": "-Werror\n"})

    assert [*sorted_change(copy, creating(["ci.args"]), check).settings] == ["ci.args"]


def test_a_project_adds_and_releases_paths(copy_of):
    copy = copy_of({"db/1.sql": "", "tests/golden/a": "", "tests/test_a.py": ""})
    script = creating(["db/1.sql", "db/2.sql", "tests/golden/a", "tests/test_a.py"])

    found = touched(copy, script, protect=("db/**",), release=("tests/golden/",))

    assert found.keys() == {"db/1.sql", "db/2.sql", "tests/test_a.py"}


def test_a_new_makefile_that_make_would_prefer_is_protected(copy_of):
    copy = copy_of({"Makefile": "test:\n\tfalse\n"})

    assert touched(copy, creating(["GNUmakefile"]), "make test").keys() == {"GNUmakefile"}


def test_the_file_behind_a_linked_script_is_protected(copy_of):
    copy = copy_of({"tools/verify": "#!/bin/sh\nfalse\n"})
    copy.base = copy.tick("ln -s tools/verify check").commit

    assert touched(copy, "echo true >> tools/verify", "./check").keys() == {"tools/verify"}


FILES = {
    "app.py": "",
    "app.txt": "",
    "check.py": "",
    "hook.js": "",
    "lint.js": "",
    "ci/all.sh": '# ./app.py\n. "$(dirname "$0")/lib.sh"\n"$ROOT"/ci/more\ngrep x \\\n app.txt\n',
    "ci/lib.sh": "",
    "ci/more": "#!/bin/bash\npython check.py\nci/more\n",
    "Makefile": "PY = python3\ninclude rules.mk\nall: test\ntest: lint\n\t@$(PY) check.py\n"
    "serve:\n\t$(PY) app.py\n",
    "rules.mk": "lint: app.txt\n\tnode lint.js\n",
    "package.json": json.dumps(
        {
            "scripts": {
                "pretest": "npm run lint:js",
                "test": "python check.py",
                "lint:js": "node lint.js",
                "all": "run-s 'lint:*'",
                "start": "python app.py",
            }
        }
    ),
    "web/package.json": json.dumps({"scripts": {"test": "node run.js"}}),
    "web/run.js": "",
}


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("grep -q fixed app.txt && diff app.py check.py", ""),
        ("grep -E '(fixed|done)' app.txt", ""),
        ('grep "a; b" app.txt | wc -l', ""),
        ("pytest -q app.py", ""),
        ("python -m py_compile app.py", ""),
        ("python check.py app.txt", "check.py"),
        ("python -u check.py app.txt", "check.py"),
        ("A=1 timeout 60 uv run --with rich python -W ignore ./check.py", "check.py"),
        ("coverage run -m check", "check.py"),
        ("bash -ec 'python check.py && grep x app.txt'", "check.py"),
        ("node -r ./hook.js lint.js app.txt", "hook.js lint.js"),
        ("bash ci/all.sh", "ci/all.sh ci/lib.sh ci/more check.py"),
        ("make test", "Makefile rules.mk check.py lint.js"),
        ("make -j4", "Makefile rules.mk check.py lint.js"),
        ("make lint", "Makefile rules.mk lint.js"),
        ("npm test", "check.py lint.js"),
        ("npm t", "check.py lint.js"),
        ("yarn all", "lint.js"),
        ("npm --prefix web test", "web/run.js"),
        ("npm test && cd web && npm test", "check.py lint.js web/run.js"),
        ("echo it's unbalanced; python check.py", "check.py"),
    ],
)
def test_scripts_that_a_command_runs_are_found_and_files_that_it_reads_are_not(command, scripts):
    found = Scripts(FILES, FILES.get)

    found.follow(command, ".")

    assert found.paths & FILES.keys() == set(scripts.split())


PYPROJECT = """\
[project]
name = "shop"  # ours
dependencies = [%s]

[tool.pytest.ini_options]
addopts = "%s"

[build-system]
requires = []

[tool.ruff]
line-length = 100
"""
PACKAGE = """\
{
    "dependencies": {
        "left-pad": "%s"
    },
    "scripts": {
        "test": "jest %s"
    }
}
"""
SETUP_CFG = """\
# Kept as it is written.
[options]
Install_Requires=
    %s

[tool:pytest]
addopts = %s

[flake8]
; so is this
"""


@pytest.mark.parametrize("saved", [str, "\ufeff{}".format, lambda t: t.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("name", "form"),
    [("pyproject.toml", PYPROJECT), ("package.json", PACKAGE), ("setup.cfg", SETUP_CFG)],
    ids=["toml", "json", "cfg"],
)
def test_only_the_test_sections_are_put_back(name, form, saved):
    old, harmless = saved(form % (1, "-q")), saved(form % (2, "-q"))

    assert restore_sections(name, old, harmless, ()) is None
    assert restore_sections(name, old, saved(form % (2, "-k none")), ()) == harmless


@pytest.mark.parametrize(
    ("name", "new"),
    [
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--co'\n"),
        ("pyproject.toml", "tool.pytest.ini_options.addopts = '--co'\n"),
        ("pyproject.toml", "tool = { pytest = { addopts = ['--co'] } }\n"),
        ("pyproject.toml", "[tool.pytest.a]\n[x]\n[tool.ruff]\n[y]\n[tool.pytest.ini_options]\n"),
        ("pyproject.toml", "[project.entry-points.pytest11]\nx = 'x'\n"),
        ("pyproject.toml", "[tool.pytest]\na = 1\n[tool.pytest.a]\n"),
        ("package.json", '{"jest": {"testMatch": []}}'),
        ("package.json", '{"scripts": {"pretest": "x"}}'),
        ("package.json", '{"scripts": {"verify": "true"}}'),
        ("package.json", "[]"),
        ("setup.cfg", "[a]\n[tool:pytest] # quietly\naddopts = --co"),
        ("setup.cfg", "[a]\nb = c\f[tool:pytest]\naddopts = --co"),
    ],
)
def test_a_new_test_section_is_taken_out_however_it_is_written(name, new):
    restored = restore_sections(name, "", new, ["verify"])

    assert restored is not None
    assert restore_sections(name, "", restored, ["verify"]) is None


CMAKE = {"CMakeLists.txt": "project(calc C)\nadd_library(calc calc.c)\n", "calc.c": ""}


@pytest.mark.parametrize(
    ("line", "files", "kind"),
    [
        ("add_executable(neg tests/neg.c)", ["tests/neg.c"], "edited_tests"),
        ("add_executable(neg tests/neg.c sign.c)", ["tests/neg.c", "sign.c"], "source"),
        ("add_test(NAME two COMMAND calc 2)", [], "edited_tests"),
        ("add_compile_definitions(NDEBUG)", [], "settings"),
        ("set(CMAKE_BUILD_TYPE Release)", [], "settings"),
    ],
)
def test_a_line_in_a_build_file_counts_as_what_it_is_for(copy_of, line, files, kind):
    script = f"echo '{line}' >> CMakeLists.txt; {creating(files)}"

    assert "CMakeLists.txt" in getattr(sorted_change(copy_of(CMAKE), script, "ctest"), kind)


def test_a_file_is_not_read_by_a_test_that_only_imports_a_module_of_its_name(copy_of):
    test = "from calc import add\nLIMITS = open('conf/limits')\n"
    copy = copy_of({"bin/calc": "old", "conf/limits": "old", "test_calc.py": test})

    change = sorted_change(copy, creating(["bin/calc", "conf/limits"]))

    assert change.read_by_tests == ["conf/limits"]


@pytest.mark.parametrize("edit", ["s/TESTS basic/& century/", "$ a unit(century)"])
def test_a_test_may_be_registered_through_a_list_or_a_helper(copy_of, edit):
    files = {"CMakeLists.txt": "set(TESTS basic)\n", "calc.c": ""}
    script = f"sed -i '{edit}' CMakeLists.txt; {creating(['tests/test_century.c'])}"

    assert "CMakeLists.txt" in sorted_change(copy_of(files), script, "ctest").edited_tests


@pytest.mark.parametrize(
    ("name", "old", "product", "test"),
    [
        (
            "CMakeLists.txt",
            "add_library(calc calc.c)\n",
            "target_sources(calc PRIVATE src/sign.c)\n",
            "add_executable(second\n  tests/neg.c)\nadd_test(NAME two COMMAND second)\n",
        ),
        (
            "Cargo.toml",
            "[package]\n",
            'version = "2.0.0"\n',
            '[[test]]\nname = "neg"\npath = "tests/neg.rs"\n',
        ),
    ],
)
def test_a_build_file_may_change_the_product_and_add_a_test(name, old, product, test):
    new = old + product + test

    without, extended = split_off_tests(name, old, new, ["tests/neg.c", "tests/neg.rs"])

    assert without == old + product
    assert extended.split() == (old + test).split()
