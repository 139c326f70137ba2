"""Finds what a Python project's tests need, in all the places where projects say so."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement

from .files import ProjectFiles, Table, table, texts, words_of

# Arguments for an installer: one requirement, or `-r` and a file.
Given = tuple[str, ...]

_FOR_TESTS = re.compile(r"(?i)(.*[-_/])?(unit[-_]?)?(tests?|testing)([-_].*)?")
_FOR_DEVELOPERS = re.compile(r"(?i)(.*[-_/])?(dev|devel|develop|development)")
_REQUIREMENT_FILES = (
    *("*requirements*.txt", "requirements/*.txt", "requirements/*.in"),
    *("test/*requirements*.txt", "tests/*requirements*.txt"),
)
_MAIN_FILES = ("requirements.txt", "requirements/base.txt")
_TOX_CONDITION = re.compile(r"[\w.,!{} -]+: +")
_LIST_IN_CODE = r"""\s*[=:]\s*[\[(]((?:[^\[\]()]|\[[^\[\]]*\])*)"""
# Options and settings that only a plugin knows.
_PLUGINS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"(?<![\w-])(-n ?(\d|auto|logical)|--numprocesses|--dist\b)",
    "pytest-asyncio": r"asyncio[-_]mode",
    "pytest-timeout": r"--timeout\b|'timeout':",
    "pytest-env": r"'env':",
    "pytest-django": r"(?i:DJANGO_SETTINGS_MODULE)|--ds\b",
    "pytest-benchmark": r"--benchmark-",
}
_MOST_NESTING = 5


@dataclass
class Needs:
    is_package: bool = False
    # Whether pyproject.toml lists its dependencies, so that they can be had without building it.
    is_static: bool = False
    main: list[Given] = field(default_factory=list)
    tests: list[Given] = field(default_factory=list)
    # For developers, and so perhaps for tests.
    optional: list[Given] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    optional_extras: list[str] = field(default_factory=list)
    # What those extras hold, where that can be read.
    of_extras: list[Given] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


def needs_of(files: ProjectFiles, tools: set[str]) -> Needs:
    """`tools` are the packages of the programs that the check names."""
    pyproject, setup_cfg = files.toml("pyproject.toml"), files.ini("setup.cfg")
    # No installer takes a setup.cfg that stands alone.
    is_in_cfg = "metadata" in setup_cfg and files.has("pyproject.toml")
    is_declared = {"project", "build-system"} & pyproject.keys() or is_in_cfg
    poetry = table(pyproject, "tool", "poetry")
    is_off = table(pyproject, "tool", "uv").get("package") is False
    needs = Needs(
        is_package=bool(is_declared or files.has("setup.py")), is_static="project" in pyproject
    )
    needs.main = [("-r", name) for name in [*filter(files.has, _MAIN_FILES)][:1]]
    # uv builds a folder again only if it is named on the command line.
    needs.main += [(package,) for package in local_packages(files)]
    if not (needs.is_package or needs.main):
        needs.main = [("-e", package) for package in _installed_by_make(files)]
    if is_off or poetry.get("package-mode") is False:
        needs.is_package = False
        needs.main += [("-r", "pyproject.toml")] if needs.is_static else []
    if not needs.is_package:
        named = [*table(poetry, "dependencies"), *table(files.toml("Pipfile"), "packages")]
        needs.main += [(name,) for name in _requirements(named) if name != "python"]
    extras, lists = _extras(files, pyproject, setup_cfg), _lists(files, pyproject)
    tox_lists, tox_extras = _from_tox(files, pyproject)
    chosen = _choose({**lists, **{f"extra {name}": held for name, held in extras.items()}}, tools)
    for name, is_for_tests in chosen.items():
        kind, _, short = name.partition(" ")
        if kind == "extra":
            (needs.extras if is_for_tests else needs.optional_extras).append(short)
        else:
            given = [("-r", short)] if kind == "file" else [(one,) for one in lists[name]]
            (needs.tests if is_for_tests else needs.optional).extend(given)
            needs.groups += [short] if kind == "group" else []
    needs.extras += [name for name in tox_extras if name in extras and name not in needs.extras]
    needs.tests += tox_lists
    held = (one for name in (*needs.extras, *needs.optional_extras) for one in extras[name])
    needs.of_extras = [(one,) for one in held]
    return needs


def requirement_files(files: ProjectFiles) -> list[str]:
    found = [name for pattern in _REQUIREMENT_FILES for name in files.glob(pattern)]
    # A list that ends in .in is the source of a pinned one, which is the better of the two.
    return [name for name in found if re.sub(r"\.in$", ".txt", name) not in {*found} - {name}]


def local_packages(files: ProjectFiles) -> list[str]:
    """The folders of this repository that requirements.txt has installed as copies."""
    lines = re.findall(r"(?m)^(\.[\w./-]*)[^\S\n]*$", files.text("requirements.txt"))
    return [line for line in lines if (files.folder / line).is_dir()]


def _installed_by_make(files: ProjectFiles) -> list[str]:
    """The packages of a repository that has no manifest at its top."""
    lines = " ".join(re.findall(r"\bpip3? install (.*)", files.recipes("make")))
    folders = re.findall(r"""(?:-e|--editable)[ =]+["']?([\w./-]+)""", lines)
    return [name for name in dict.fromkeys(folders) if (files.folder / name).is_dir()]


def pytest_plugins(files: ProjectFiles) -> list[str]:
    """Those that the check's options or pytest's settings cannot do without."""
    tool = table(files.toml("pyproject.toml"), "tool", "pytest")
    sections = [files.ini("pytest.ini"), files.ini("tox.ini").get("pytest"), tool]
    sections.append(files.ini("setup.cfg").get("tool:pytest"))
    calls = re.findall(r"py\.?test\b[^;&|]*", "\n".join(files.commands))
    settings = " ".join([*map(str, filter(None, sections)), *calls]).replace("\\n", " ")
    return [plugin for plugin, sign in _PLUGINS.items() if re.search(sign, settings)]


def _choose(lists: dict[str, list[str]], tools: set[str]) -> dict[str, bool]:
    """By name, each with whether it is for the check and not just for developers."""

    def is_named(name: str, pattern: re.Pattern[str]) -> bool:
        short = re.sub(r"[-_./]?requirements|\.(txt|in)$", "", name.partition(" ")[2])
        return bool(pattern.fullmatch(short.strip("/")))

    chosen = {name: True for name in lists if is_named(name, _FOR_TESTS)}
    # Of test, test-minimal and test-gpu, the first is the one that developers use.
    plain = [name for name in chosen if not re.search(r"(?i)test\w*[-_](?!requirements)", name)]
    chosen = dict.fromkeys(plain or chosen, True)
    chosen |= {
        name: False for name in lists if is_named(name, _FOR_DEVELOPERS) and name not in chosen
    }
    for tool in sorted(tools):
        holders = [name for name, held in lists.items() if tool in map(_package_of, held)]
        if holders and chosen.keys().isdisjoint(holders):
            chosen[min(holders, key=lambda name: len(lists[name]))] = True
    return chosen


def _extras(files: ProjectFiles, pyproject: Table, setup_cfg: Table) -> dict[str, list[str]]:
    declared = {
        **dict.fromkeys(table(pyproject, "tool", "setuptools", "dynamic", "optional-dependencies")),
        **dict.fromkeys(table(pyproject, "tool", "poetry", "extras")),
        **table(pyproject, "tool", "flit", "metadata", "requires-extra"),
        **table(setup_cfg, "options.extras_require"),
        **table(pyproject, "project", "optional-dependencies"),
    }
    found = {name: _requirements(held) for name, held in declared.items()}
    # setup.py is code. Asking for an extra that it does not have is only a warning.
    if "extras_require" in (code := files.text("setup.py")):
        for name in re.findall(r"""["'](tests?|testing|dev|develop)["']""", code):
            found.setdefault(name, _listed_in_code(code, f"""["']{name}["']"""))
    return {name: held for name, held in found.items() if re.fullmatch(r"\w[\w.-]*", name)}


def _lists(files: ProjectFiles, pyproject: Table) -> dict[str, list[str]]:
    """All lists of requirements but extras. Each name starts with its kind."""
    tool, groups = table(pyproject, "tool"), table(pyproject, "dependency-groups")
    lists = {f"group {name}": [*_group(groups, name)] for name in groups if name[:1].isalnum()}
    poetry = {
        name: table(one, "dependencies") for name, one in table(tool, "poetry", "group").items()
    }
    for name, held in {"dev": table(tool, "poetry", "dev-dependencies"), **poetry}.items():
        lists.setdefault(f"group {name}", _requirements([*held]))
    for name, held in table(tool, "pdm", "dev-dependencies").items():
        lists[f"pdm {name}"] = _requirements(held)
    for name, one in table(tool, "hatch", "envs").items():
        listed = [
            *texts(table(one).get("dependencies")),
            *texts(table(one).get("extra-dependencies")),
        ]
        lists[f"hatch {'dev' if name == 'default' else name}"] = _requirements(listed)
    lists["pipenv dev"] = _requirements([*table(files.toml("Pipfile"), "dev-packages")])
    lists["uv dev"] = _requirements(table(tool, "uv").get("dev-dependencies"))
    lists["rye dev"] = _requirements(table(tool, "rye").get("dev-dependencies"))
    lists["cfg test"] = _requirements(table(files.ini("setup.cfg"), "options").get("tests_require"))
    lists["setup test"] = _listed_in_code(files.text("setup.py"), "(?i:tests?_require(?:s|ments)?)")
    lists = {name: held for name, held in lists.items() if held}
    for name in requirement_files(files):
        if name not in _MAIN_FILES:
            lists[f"file {name}"] = _requirements(files.text(name))
    return lists


def _group(groups: Table, name: str, depth: int = 0) -> Iterator[str]:
    entries = groups.get(name)
    yield from _requirements(entries)
    for entry in entries if isinstance(entries, list) and depth < _MOST_NESTING else ():
        if included := table(entry).get("include-group"):
            yield from _group(groups, str(included), depth + 1)


def _from_tox(files: ProjectFiles, pyproject: Table) -> tuple[list[Given], list[str]]:
    """What every environment gets. tox installs that by itself if it is the check."""
    if "tox" in files.words:
        return [], []
    section = (
        table(files.ini("tox.ini"), "testenv")
        or table(files.toml("tox.toml"), "env_run_base")
        or table(pyproject, "tool", "tox", "env_run_base")
    )
    lines = [line.replace("{toxinidir}/", "") for line in texts(section.get("deps"))]
    lines = [line for line in lines if not _TOX_CONDITION.match(line)]
    listed = [line[2:].strip() for line in lines if line.startswith("-r")]
    given: list[Given] = [("-r", name) for name in listed if files.has(name)]
    extras = words_of(" ".join(one for one in texts(section.get("extras")) if ":" not in one))
    return [*given, *((one,) for one in _requirements(lines))], sorted(extras)


def _listed_in_code(code: str, label: str) -> list[str]:
    lists = "".join(re.findall(label + _LIST_IN_CODE, code))
    return _requirements([text for _, text in re.findall(r"""(["'])(.*?)\1""", lists)])


def _requirements(value: object) -> list[str]:
    lines = (re.sub(r"(^|\s+)#.*|\s*\\$", "", line) for line in texts(value))
    return [line for line in lines if _package_of(line)]


def _package_of(line: str) -> str | None:
    try:
        return Requirement(line).name.lower()
    except InvalidRequirement:
        return None
