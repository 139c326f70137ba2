"""Has the runners that a check starts write down their results, and collects what they wrote."""

import fcntl
import os
import re
import shlex
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from treadle_core.files import read_untrusted, remove
from treadle_core.sandbox.sandboxed_runner import Sandbox
from treadle_core.sandbox.transcript import plain
from .printed import read_cargo, read_ctest, read_go
from .report import Report, RunnerReport
from .structured import read_jest, read_junit, read_tap

MAX_REPORT_BYTES = 100_000_000
_FOLDER = ".treadle-tests"
_VARIABLE = "TREADLE_TEST_RESULTS"
# pytest fills this in, which sends any pytest that a test starts to another file.
_PYTEST_PIPE = "pytest-$PYTEST_CURRENT_TEST"
_SHIMS = ("go", "cargo", "node")
_PYTHONS = ("python", "python3")
_CHANGE_FOLDER = ("cd", "pushd", "-C", "--directory")
_TOX_TABLES = ("testenv", "env_run_base", "tool.tox.env_run_base")
_OF_JAVA = re.compile("surefire-reports|failsafe-reports|test-results")


@cache
def _hook(name: str) -> str:
    return (files(__package__) / "hooks" / name).read_text("utf-8")


def warm_up() -> None:
    """Reads the hooks, and compiles the patterns that each run needs."""
    for hook in (files(__package__) / "hooks").iterdir():
        if hook.is_file():
            _hook(hook.name)
    Report([*read_junit(b""), *read_tap(without_traces(""), ""), *read_ctest("")])


class Capture:
    """For one run. Its folder lies in the sandbox's temporary folder, and goes with that."""

    def __init__(self, sandbox: Sandbox, words: set[str]) -> None:
        env, start = sandbox.env, sandbox.inside(Path(os.path.realpath(sandbox.cwd)))
        self._folder = sandbox.tmp / _FOLDER
        self._inside = f"{env['TMPDIR']}/{_FOLDER}"
        remove(self._folder)
        self._write("python/sitecustomize.py", _hook("unittest_hook.py"))
        for name in ("node_hook.cjs", "node_reporter.mjs"):
            self._write(name, _hook(name))
        for program in (*_SHIMS, *(_PYTHONS if "PYTHONPATH=" in " ".join(words) else ())):
            if real := sandbox.which(program):
                script = _hook(f"{program.removesuffix('3')}.sh").replace(
                    "@PROGRAM@", shlex.quote(real)
                )
                self._write(f"bin/{program}", script).chmod(0o755)
        self.env = self._variables(env, words) | {"TREADLE_TEST_START": str(start)}
        self._from_pytest = bytearray()
        # A pipe, because each run of pytest would overwrite a file.
        os.mkfifo(pipe := self._folder / _PYTEST_PIPE)
        reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        self._kept_open = pipe.open("wb", buffering=0)
        fcntl.fcntl(reading, fcntl.F_SETFL, 0)
        self._reader = threading.Thread(target=self._drain, args=(reading,))
        self._reader.start()

    def close(self) -> None:
        """Call it once the run's processes are gone."""
        self._kept_open.close()
        self._reader.join()

    def report(self, printed: str, written: Iterable[Path], root: str) -> Report | None:
        """`written` are the XML files that the run has made. None if no test was seen."""
        self.close()
        parts = [*read_junit(bytes(self._from_pytest)), *self._from_hooks(root)]
        was_heard = any(part.cases for part in parts)
        for file in written:
            content = read_untrusted(file, MAX_REPORT_BYTES) or b""
            if b"<testsuite" in content[:2_000] and (not was_heard or _OF_JAVA.search(str(file))):
                parts += read_junit(content)
        if not any(part.cases for part in parts):
            parts += read_tap(printed, root)
        report = Report([*parts, *read_ctest(printed)], root)
        return report if report.results or not report.is_whole else None

    def _from_hooks(self, root: str) -> Iterator[RunnerReport]:
        if self._folder.is_symlink():
            return
        # Their names start with the time, so that tests of one name keep their order.
        for file in sorted(self._folder.glob("[0-9]*.*")):
            content = read_untrusted(file, MAX_REPORT_BYTES) or b""
            text = plain(content.decode(errors="replace"))
            match file.suffix:
                case ".json":
                    yield from read_jest(content)
                case ".tap":
                    yield from read_tap(text, root)
                case ".go":
                    yield from read_go(text)
                case ".cargo":
                    yield from read_cargo(text)

    def _variables(self, env: Mapping[str, str], words: set[str]) -> dict[str, str]:
        junit = ["-o", "junit_family=xunit1", f"--junitxml={self._inside}/{_PYTEST_PIPE}"]
        added = {
            "PYTEST_ADDOPTS": "" if "no:junitxml" in words else shlex.join(junit),
            "NODE_OPTIONS": f'--require "{self._inside}/node_hook.cjs"',
        }
        variables = {name: f"{env.get(name, '')} {more}".strip() for name, more in added.items()}
        variables |= {_VARIABLE: self._inside, "PATH": f"{self._inside}/bin:{env['PATH']}"}
        if "pytest" not in words or words & {"tox", "nox", "unittest", *_CHANGE_FOLDER}:
            paths = filter(None, (f"{self._inside}/python", env.get("PYTHONPATH")))
            variables["PYTHONPATH"] = ":".join(paths)
        if "tox" in words:
            passed = (_VARIABLE, "PYTEST_ADDOPTS", "PYTHONPATH")
            overrides = (f"{table}.pass_env+={name}" for table in _TOX_TABLES for name in passed)
            variables["TOX_OVERRIDE"] = ";".join(overrides)
        return variables

    def _write(self, name: str, text: str) -> Path:
        (file := self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
        return file

    def _drain(self, fd: int) -> None:
        with open(fd, "rb", buffering=0) as pipe:
            while chunk := pipe.read(1 << 16):
                if len(self._from_pytest) < MAX_REPORT_BYTES:
                    self._from_pytest += chunk


def without_traces(output: str) -> str:
    """Runners say where they wrote a report, which nobody asked them for."""
    return re.sub(rf"(?m)^.*(generated xml file|written to):? \S*{_FOLDER}/.*\n?", "", output)
