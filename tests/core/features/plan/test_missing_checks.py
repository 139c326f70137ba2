import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from treadle_core.features.plan.missing_checks import cannot_run
from treadle_core.loop.evidence import CheckRun
from treadle_core.workspace.test_runs import with_results

FILES = {
    "tests/__init__.py": "",
    "tests/test_cart.py": "from unittest import TestCase\nclass T(TestCase): pass\n",
    "tests/test_refunds.py": "import refunds\n",
    "refunds.test.js": 'require("./refunds");',
    "check.py": "import refunds\n",
    "Makefile": "test:\n\tfalse\n",
    "package.json": "{}",
}
MISSING = [
    *("sh check.sh", "bash scripts/check.sh", "python verify.py", "python -m checks.tax"),
    *("node check.js", "node --test tests/a.test.js", "make test-tax", "npm run tax"),
    *("python -m unittest tests.test_tax", "python -m unittest tests/test_tax.py"),
    *("python -m unittest tests.test_cart.T.test_tax", "python -m unittest discover -s tests/tax"),
]
FAILING = [
    *("make test", "python check.py", "python -c 'from refunds import refund'", "test -f a.py"),
    *("python -m unittest tests.test_refunds", "node refunds.test.js"),
]


@pytest.mark.parametrize("check", [*MISSING, *FAILING])
def test_a_check_cannot_run_only_if_what_it_names_is_missing(tmp_path, check):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    if not shutil.which(program := check.split()[0], path=path):
        pytest.skip(f"It needs {program}")
    (tmp_path / "tests").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    env = {"PATH": path, "HOME": str(tmp_path), "npm_config_update_notifier": "false"}
    done = subprocess.run(
        ["bash", "-c", f"{check} 2>&1"], cwd=tmp_path, env=env, capture_output=True, check=False
    )

    run = CheckRun(command=check, commit="", exit_code=done.returncode, output=done.stdout.decode())
    failed = {"failed": ("a",)} if "_FailedTest" in run.output else {}

    assert cannot_run(with_results(run, None).but(**failed)) == (check in MISSING)


def test_code_in_a_here_document_may_name_what_the_work_is_to_add():
    command = "python - <<'PY'\nimport cart\nassert cart.refund(3)\nPY"
    output = "AttributeError: module 'cart' has no attribute 'refund'"

    assert not cannot_run(CheckRun(command=command, exit_code=1, output=output))
