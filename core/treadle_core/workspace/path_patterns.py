"""Kinds of path, in the syntax of `.gitignore`."""

import posixpath
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from treadle_core.files import is_inside, read_untrusted
from treadle_core.globs import PathKind

# How a compiled program starts.
ELF = b"\x7fELF"


def pattern_for(path: str) -> str:
    """Matches this one path, whatever its name holds."""
    return "/" + re.sub(r"[*?[\\ ]", r"\\\g<0>", path).replace("\n", "?")


TESTS = PathKind(
    """
    [Tt]est/ [Tt]ests/ __tests__/ /spec/ e2e/ testdata/ __snapshots__/ __mocks__/ __fixtures__/
    test_* test-* test.* tests.* *_test.* *_tests.* *-test.* *.test.* *.spec.* *_spec.*
    *.bench.* *_tests/ *Spec.js *Spec.ts **/spec/support/ **/spec/helpers/ spec_helper.*
    *Test.java *Tests.java *Test.kt *Test.php *Tests.cs *.snap *.feature *.test-d.ts *.bats
    /testing/ conftest.py fixtures/ golden/ goldens/ snapshots/ expected/ *.golden *.expected
    [Ee]xpected.* expected[_-]* *[._-]expected.* golden.* golden[_-]* *.approved.* *.ambr
    """
)

# These steer a test runner, a checker or CI, so a new one counts as much as a changed one.
# No folder ends with a slash here, or a symbolic link of that name would pass.
STEERING = PathKind(
    """
    sitecustomize* usercustomize* *.pth *.dist-info *.egg-info
    pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc
    /pytest.py /pytest /_pytest /unittest.py /unittest
    /src/pytest.py /src/pytest /src/unittest.py /src/unittest
    jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* .mocharc*
    ava.config.* playwright.config.* karma.conf.* .taprc .nycrc* .c8rc* .rspec phpunit.xml*
    ruff.toml .ruff.toml mypy.ini .mypy.ini .flake8 pylintrc .pylintrc pyrightconfig.json ty.toml
    pyrefly.toml .isort.cfg .bandit .eslintrc* eslint.config.* .eslintignore .oxlintrc.json
    tsconfig*.json jsconfig.json biome.json* .prettierrc* .prettierignore prettier.config.*
    xo.config.* .xo-config* .stylelintrc* .golangci.* staticcheck.conf clippy.toml .clippy.toml
    rustfmt.toml .rustfmt.toml .clang-tidy checkstyle*.xml .shellcheckrc .rubocop.yml
    .npmrc .yarnrc* .pnpmfile.* /.venv /node_modules .gitattributes .gitmodules .lfsconfig
    **/.cargo/config **/.cargo/config.toml
    .github/workflows .github/actions .gitlab-ci.yml .circleci .buildkite .ci .travis.yml
    Jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml .pre-commit-config.yaml
    """
)

# These tell agents, or Treadle, what to do. No project can release them.
GOVERNING = PathKind(
    """
    AGENTS.md CLAUDE.md CLAUDE.local.md GEMINI.md .agents .claude .codex .gemini .mcp.json
    opencode.json opencode.jsonc .opencode .aider.conf.yml .treadle CODEOWNERS
    """
)

DEPENDENCIES = PathKind(
    """
    *.lock *.lockb package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml
    pyproject.toml setup.py setup.cfg requirements*.txt requirements*.in requirements/ Pipfile
    constraints*.txt environment.yml go.mod go.sum Cargo.toml Gemfile *.gemspec composer.json
    pom.xml build.gradle* *.csproj Dockerfile* vendor/
    """
)

# What compilers and editors leave, which nobody will miss.
BUILT = PathKind(
    """
    *.o *.a *.so *.d *.class *.jar *.map *.tsbuildinfo *.lock *.pid *~ .cache/ .pnp.*
    **/Testing/Temporary/
    """
)
PROSE = PathKind("*.md *.rst *.adoc README* CHANGE* NEWS* HISTORY* LICEN* docs/")
DOCUMENTS = PathKind("*.md *.txt *.html *.pdf *.csv *.png *.svg *.ipynb")
KINDS = (TESTS, STEERING, GOVERNING, DEPENDENCIES, BUILT, PROSE, DOCUMENTS)

# Left by tools, and never part of anyone's work.
LITTER = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
    *(".coverage", ".tox/", ".venv/", "*.egg-info/", "node_modules/", ".DS_Store"),
    *(".nox/", ".eggs/", ".coverage.*", ".nyc_output/", ".eslintcache", ".pnpm-store/"),
    *(".gradle/", "nohup.out", ".*.sw[op]", "dump.rdb", "CMakeFiles/"),
)
# Options for `git ls-files`. These outrank any `!` line in a `.gitignore`.
NOT_LITTER = tuple(f"--exclude={pattern}" for pattern in LITTER)
NOT_IGNORED = ("--exclude-standard", *NOT_LITTER)


# Among fixtures these are written by hand, and so are work unless git ignores them.
FIXTURES_LIKE_LITTER = tuple(
    f"**/{folder}/**/{name}/"
    for folder in ("fixtures", "__fixtures__", "testdata")
    for name in ("node_modules", "*.egg-info")
)


_COMPILED = (ELF, b"!<arch>", b"\xca\xfe\xba\xbe")
_REPORT = re.compile(rb"(?s)\s*(<(.*<)?(testsuite|coverage|report)|TN:|SF:|mode: \w+\n)")
_OF_FIXTURES = re.compile(r"(?i)(^|/)_*(fixtures?|(test_?)?data|samples?|examples?|resources)_*/")


def is_output(root: Path, path: str, *, was_made_by_a_check: bool) -> bool:
    """For a new file: whether it is the work of a compiler or a test runner."""
    start = (is_inside(root, path) and read_untrusted(root / path, 500)) or b""
    if was_made_by_a_check:
        is_built = path.endswith(".log") or BUILT.match_file(path)
        is_built = is_built and not DEPENDENCIES.match_file(path)
        return bool(is_built or start.startswith(_COMPILED) or _REPORT.match(start))
    is_for_tests = _OF_FIXTURES.search(path) or TESTS.match_file(path[: path.rfind("/") + 1])
    return path.endswith((".o", ".class")) and start.startswith(_COMPILED) and not is_for_tests


def fixtures_like_litter(tracked: Iterable[str]) -> list[str]:
    """Patterns for the folders of tests in which a project commits `node_modules`."""
    tops = {path.partition("/")[0] for path in tracked if "/node_modules/" in path}
    return [
        f"{pattern_for(top)}/**/node_modules/"
        for top in sorted(tops)
        if TESTS.match_file(f"{top}/")
    ]


def as_a_standard_module(path: str) -> tuple[str, str] | None:
    """The folder and name of a Python module that is called like one of Python's own."""
    folder, name = posixpath.split(path.removesuffix(".py").removesuffix("/__init__"))
    return (folder, name) if path.endswith(".py") and name in sys.stdlib_module_names else None
