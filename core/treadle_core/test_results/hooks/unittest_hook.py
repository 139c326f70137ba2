"""Writes down unittest's results. A project's own Python, which may be old, loads it at start."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Packages of one repository may have tests of the same names. It is empty where the check starts.
_START = os.environ.get("TREADLE_TEST_START")
try:
    _FOLDER = f"{os.getcwd()}/" if _START and os.getcwd() != _START else ""  # noqa: PTH109
except OSError:
    _FOLDER = ""


class _OnImport:
    """Waits for unittest's runner, so that other programs pay for no import."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_watch(module: Any) -> None:
            load(module)
            _watch(module.TextTestRunner, module.result.TestResult)

        spec.loader.exec_module = load_and_watch
        return spec


def _watch(runner: Any, results: Any) -> None:
    run, start = runner.run, results.startTest

    def start_and_note(self: Any, test: Any) -> None:
        vars(self).setdefault("_begun", []).append(test.id())
        start(self, test)

    def run_and_report(self: Any, tests: Any) -> Any:
        # Taken away meanwhile, so that a run which a test starts is not reported.
        folder = os.environ.pop("TREADLE_TEST_RESULTS", None)
        if folder is None or "PYTEST_CURRENT_TEST" in os.environ:
            return run(self, tests)
        import json
        import time

        with open(f"{folder}/{time.time():.6f}.json", "w") as file:  # noqa: PTH123
            try:
                result = run(self, tests)
            finally:
                os.environ["TREADLE_TEST_RESULTS"] = folder
            json.dump({"testResults": _as_jest_would(result)}, file)
        return result

    runner.run, results.startTest = run_and_report, start_and_note


def _as_jest_would(result: Any) -> list[Any]:
    statuses = dict.fromkeys(vars(result).get("_begun", ()), "passed")
    for test, _ in (*result.skipped, *result.expectedFailures):
        statuses[_name_of(test)] = "skipped"
    unloadable = []
    for test in (*(t for t, _ in result.failures + result.errors), *result.unexpectedSuccesses):
        name = _name_of(getattr(test, "test_case", test))
        if type(test).__name__ in ("_FailedTest", "_ErrorHolder"):
            statuses.pop(name, None)
            unloadable.append(name.replace("unittest.loader._FailedTest.", ""))
        else:
            statuses[name] = "failed"
    tests = [{"fullName": _FOLDER + name, "status": status} for name, status in statuses.items()]
    broken = [{"name": _FOLDER + n, "status": "failed", "assertionResults": []} for n in unloadable]
    return [{"name": "", "status": "passed", "assertionResults": tests}, *broken]


def _name_of(test: Any) -> Any:
    """A class or module whose set-up has failed is called `setUpClass (NAME)`."""
    is_a_group = type(test).__name__ == "_ErrorHolder"
    return test.id().rpartition("(")[2].rstrip(")") if is_a_group else test.id()


def _install() -> None:
    """It is loaded as `sitecustomize`, and makes way for any other module of that name."""
    sys.meta_path.insert(0, _OnImport())
    if _FOLDER and "PYTEST_ADDOPTS" in os.environ:
        import shlex

        os.environ["PYTEST_ADDOPTS"] += " -o " + shlex.quote(f"junit_suite_name={_FOLDER}")
    own = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if not __file__.startswith(f"{folder}/sitec")]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    _install()
