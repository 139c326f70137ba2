import json
import shlex
from unittest.mock import Mock

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import (
    installed_sources,
    manifest_stamps,
    setup_command,
    suggest_check,
)

PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
EXTRAS = '[project.optional-dependencies]\ndocs = ["sphinx"]\n'


def files_of(folder, files, check="", workdir="."):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return ProjectFiles(folder, folder / workdir, (check,))


@pytest.mark.parametrize(
    ("files", "check", "wanted", "unwanted"),
    [
        ({"pyproject.toml": PROJECT}, "pytest -q", ["-e .", ".venv pytest"], []),
        (
            {"pyproject.toml": f'\ufeff{PROJECT}{EXTRAS}Tests = ["a"]\r\n'},
            "pytest",
            ["'.[Tests]'"],
            ["docs"],
        ),
        (
            {"pyproject.toml": f'{PROJECT}{EXTRAS}qa = ["ruff==1"]'},
            "ruff check",
            ["'.[qa]'"],
            ["docs"],
        ),
        (
            {
                "pyproject.toml": PROJECT + '[dependency-groups]\nbase = ["a>1"]\ngpu = ["b"]\n'
                'test = ["c", {include-group = "base"}]\ntest-gpu = ["d"]'
            },
            "pytest",
            ["-e . c 'a>1'"],
            [" b ", " d "],
        ),
        (
            {"setup.py": "", "requirements-dev.txt": "", "docs-requirements.txt": ""},
            "pytest",
            ["-e . -r requirements-dev.txt"],
            ["docs"],
        ),
        ({"setup.py": "setup(tests_require=['mock', 'a[b]'])"}, "pytest", ["mock 'a[b]'"], []),
        ({"setup.py": "setup(extras_require={'test': T})"}, "pytest", ["'.[test]'"], []),
        (
            {
                "setup.py": "",
                "tox.ini": "[testenv]\ndeps =\n a # why\n py27: b\n -r{toxinidir}/r",
                "r": "",
            },
            "python -m unittest",
            ["-r r a"],
            [" b"],
        ),
        (
            {"setup.py": "", "pytest.ini": "[pytest]\naddopts = --cov"},
            "pytest -n2",
            ["pytest-cov pytest-xdist"],
            [],
        ),
        ({"requirements.txt": ""}, "pytest", ["-r requirements.txt"], ["--system-site"]),
        ({"pytest.ini": "[pytest]\nasyncio_mode = auto"}, "pytest", ["pytest-asyncio"], []),
        ({"svc/requirements.txt": ""}, "pytest svc/tests", ["(cd svc && uv venv"], []),
        ({"setup.py": "", "tests/requirements.txt": ""}, "pytest tests/a", ["-e ."], ["(cd "]),
        ({"pyproject.toml": "[tool.ruff]"}, "ruff check", ["command -v ruff"], ["-e ."]),
        ({"setup.cfg": "[metadata]\nversion = 1"}, "pytest -q", [".venv pytest"], ["-e ."]),
        ({"Makefile": "test:\n\tpytest\nlint:\n\tmypy"}, "make test", ["pytest"], ["mypy"]),
        (
            {"uv.lock": "", "pyproject.toml": f'{PROJECT}{EXTRAS}test = ["a"]'},
            "pytest",
            ["sync --frozen --extra test"],
            [],
        ),
        ({"poetry.lock": ""}, "pytest", ["uv tool install --quiet poetry", "poetry install"], []),
        ({"package.json": {}}, "npm test", ["npm install"], ["npm ci"]),
        (
            {"package.json": {}, "package-lock.json": "", "yarn.lock": ""},
            "npm test",
            ["npm ci"],
            ["yarn"],
        ),
        (
            {"package.json": {"packageManager": "pnpm@9.1.0+sha512.0"}},
            "vitest",
            ["pnpm@9.1.0", "pnpm install"],
            [],
        ),
        (
            {"package.json": {}, "pnpm-lock.yaml": "lockfileVersion: '6.0'"},
            "",
            ["pnpm@8", "--frozen"],
            [],
        ),
        (
            {"package.json": {}, "yarn.lock": "__metadata:"},
            "yarn test",
            ["cli-dist@4", "--immutable"],
            [],
        ),
        ({"package.json": {}, "setup.py": ""}, "pytest", ["-e ."], ["npm"]),
        ({"web/package.json": {}}, "cd web && npm test", ["(cd web && npm install"], []),
        ({"Cargo.toml": "", "package.json": {}}, "cargo test", ["cargo fetch"], ["npm"]),
        ({"go.mod": ""}, "go test ./...", ["go mod download"], []),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw test", ["./mvnw"], []),
        ({"build.gradle": "", "gradlew": ""}, "gradle test", ["&& gradle "], ["gradlew"]),
    ],
)
def test_set_up_installs_the_project_and_what_its_check_needs(
    tmp_path, files, check, wanted, unwanted
):
    command = setup_command(None, files_of(tmp_path, files, check))

    assert [words for words in wanted if words not in command] == [], command
    assert [words for words in unwanted if words in command] == [], command


def test_the_lenient_set_up_never_leaves_out_what_the_project_itself_needs(tmp_path):
    poetry = '[tool.poetry]\npackage-mode = false\ndependencies = {python = "*", needed = "*"}'
    files = files_of(tmp_path, {"pyproject.toml": poetry}, "pytest")

    command = setup_command(None, files, is_lenient=True)

    assert "--quiet needed) &&" in command


def test_a_package_of_a_workspace_is_installed_from_its_top(tmp_path):
    files = {"package.json": {"workspaces": ["a/*"]}, "yarn.lock": "", "a/b/package.json": {}}

    command = setup_command(None, files_of(tmp_path, files, "jest", workdir="a/b"))

    assert "(cd ../.. && yarn install --frozen-lockfile)" in command


@pytest.mark.parametrize(
    ("given", "command"),
    [("", ""), ("make", "make"), ("pip install .", ".venv && hash -r && pip install .")],
)
def test_a_set_up_that_is_given_takes_the_place_of_the_implied_one(tmp_path, given, command):
    found = setup_command(given, files_of(tmp_path, {"uv.lock": ""}))

    assert (found.endswith(command), bool(found), "uv" in found) == (True, bool(command), False)


def test_a_lock_file_that_set_up_made_is_not_the_projects(tmp_path):
    files_of(tmp_path, {"package.json": {}, "package-lock.json": ""})
    files = ProjectFiles(tmp_path, tmp_path, ("npm test",), made={"package-lock.json"})

    assert "npm ci" not in setup_command(None, files)
    assert [*manifest_stamps(files)] == ["package.json"]


def test_a_link_does_not_make_treadle_read_a_file_outside_the_checkout(tmp_path):
    files_of(tmp_path, {"private": "[testenv]\ndeps = canary", "work/setup.py": ""})
    (tmp_path / "work/tox.ini").symlink_to(tmp_path / "private")

    assert "canary" not in setup_command(None, files_of(tmp_path / "work", {}, "pytest"))


def test_a_link_that_cannot_be_read_is_no_script(tmp_path, monkeypatch):
    files = files_of(tmp_path, {"package.json": {}}, "./others/test.sh && npm test")
    (tmp_path / "others").symlink_to("elsewhere")
    monkeypatch.setattr("os.readlink", Mock(side_effect=PermissionError))

    assert "npm install" in setup_command(None, files)


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"tests/test_a.py": ""}, "pytest -q"),
        ({"manage.py": ""}, "python manage.py test"),
        ({"package.json": {"scripts": {"test": "jest"}}, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": {"scripts": {"test": 'echo "Error: no test specified"'}}}, None),
        ({"Cargo.toml": "[workspace]"}, "cargo test --workspace"),
        ({"go.mod": ""}, "go test ./..."),
        ({"pom.xml": ""}, "mvn -B test"),
        ({"build.gradle.kts": "", "gradlew": ""}, "./gradlew test"),
        ({"Makefile": "check: all"}, "make check"),
    ],
)
def test_a_check_is_suggested(tmp_path, files, check):
    assert suggest_check(files_of(tmp_path, files)) == check


KEYS = st.sampled_from(
    """
    project tool uv poetry group hatch envs default test dev optional-dependencies dependencies
    dependency-groups include-group scripts packageManager workspaces tox env_run_base deps
    """.split()  # noqa: SIM905
)
LEAVES = st.sampled_from([1, True, "", "pytest", "a; touch planted", "$(touch planted)", "-e ."])
TABLES = st.dictionaries(
    KEYS, st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))
)


@given(manifest=TABLES, is_lenient=st.booleans())
def test_no_manifest_breaks_the_plan_or_gets_into_it_as_a_command(tmp_path, manifest, is_lenient):
    files = files_of(
        tmp_path, {"pyproject.toml": tomlkit.dumps(manifest), "package.json": manifest}
    )

    assert "planted" not in setup_command(None, files, is_lenient=is_lenient)
    assert suggest_check(files) in (None, "pytest -q", "npm test")


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"Makefile": "test:\n\tcd web && npm test\n"}, "make test"),
        (
            {"Makefile": "test:\n\t$(MAKE) -C web\n", "web/Makefile": "a:\n\tnpm test\n"},
            "make test",
        ),
        ({"Makefile": "ALL = web\ntest:\n\tfor d in $(ALL); do cd $$d; npm test; done"}, "make"),
        ({"test.sh": "pushd web\nnpm test\n"}, "bash test.sh"),
        ({"bin/test": '#!/bin/sh\ncd "$(dirname "$0")/../web"\nnpm test\n'}, "bin/test"),
        ({"package.json": {"scripts": {"test": "cd web && npm test"}}}, "npm test"),
    ],
)
def test_a_folder_that_a_script_changes_to_is_installed(tmp_path, files, check):
    web = {"web/package.json": {}, "web/package-lock.json": {}, "docs/package.json": {}}

    command = setup_command(None, files_of(tmp_path, files | web, check))

    assert "(cd web && npm ci" in command
    assert "docs" not in command


def test_a_uv_workspace_needs_no_lock_file(tmp_path):
    files = files_of(tmp_path, {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["*"]'}, "pytest")

    assert "uv sync --all-packages" in setup_command(None, files)


def test_a_package_that_is_installed_as_a_copy_is_installed_again_after_an_edit(tmp_path):
    sources = {"libs/shop/shop.py": "", "libs/shop.txt": "", "app.py": ""}
    files = files_of(tmp_path, sources | {"requirements.txt": "./libs/shop\r\nsix\r\n"}, "pytest")

    assert "-r requirements.txt ./libs/shop" in setup_command(None, files)
    assert [*installed_sources(files, lambda: sources)] == ["libs/shop/shop.py"]


def test_a_folder_with_only_requirements_is_a_project(tmp_path):
    files = {"api/requirements/dev.txt": "pytest", "api/Makefile": "test:\n\tpytest"}

    assert "requirements/dev.txt" in setup_command(
        None, files_of(tmp_path, files, "make -C api test")
    )


def test_the_environment_also_gets_the_name_that_the_check_calls_it_by(tmp_path):
    files = {"requirements.txt": "pytest", "Makefile": "test:\n\tvenv/bin/pytest"}

    assert "ln -s .venv venv" in setup_command(None, files_of(tmp_path, files, "make test"))


@pytest.mark.parametrize(
    ("files", "check"),
    [
        (
            {"t.sh": 'ROOT="$(cd "$(dirname "$0")" && pwd)"\ncd "$ROOT/svc/a" && npm test'},
            "sh t.sh",
        ),
        ({"Makefile": "include mk/*.mk", "mk/a.mk": "test:\n\tcd svc/a && npm test"}, "make test"),
        ({"Makefile": "test:\n\tfor d in $(wildcard svc/*); do cd $$d; npm t; done"}, "make test"),
    ],
)
def test_a_folder_that_a_script_works_out_is_installed(tmp_path, files, check):
    manifest = {"svc/a/package.json": {"dependencies": {"ms": "2"}}}

    assert "cd svc/a && npm" in setup_command(None, files_of(tmp_path, files | manifest, check))


def test_with_no_manifest_at_the_top_the_packages_that_make_installs_are_installed(tmp_path):
    makefile = "install:\n\tpip install -e libs/core pytest\ntest:\n\tpytest"
    files = {"Makefile": makefile, "libs/core/pyproject.toml": PROJECT}

    assert "-e libs/core" in setup_command(None, files_of(tmp_path, files, "make test"))


@pytest.mark.parametrize(
    ("scripts", "folder"),
    [
        ({"test": "npm run test:api", "test:api": "cd api && npm test"}, "api"),
        ({"test": "run-s test:*", "test:api": "npm test --prefix=api"}, "api"),
        ({"test": "concurrently npm:unit", "unit": 'cd "web app" && npm test'}, "web app"),
        ({"test": "mocha", "pretest": r"cd web\ app && npm run build"}, "web app"),
    ],
)
def test_a_folder_that_a_package_script_enters_is_installed(tmp_path, scripts, folder):
    files_of(tmp_path, {"package.json": {"scripts": scripts}, f"{folder}/package.json": {}})

    found = setup_command(None, ProjectFiles(tmp_path, tmp_path, ("npm test",)))

    assert f"(cd {shlex.quote(folder)} && npm install" in found


def test_each_folder_that_a_loop_in_the_check_enters_is_installed(tmp_path):
    files_of(tmp_path, {"api/requirements.txt": "six"})
    check = "for name in */; do (cd $name && pytest); done"

    assert "(cd api && " in setup_command(None, ProjectFiles(tmp_path, tmp_path, (check,)))
