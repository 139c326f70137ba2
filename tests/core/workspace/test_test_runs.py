import pytest

from treadle_core.workspace.test_runs import without_early_exits


@pytest.mark.parametrize(
    ("command", "to_the_end"),
    [
        ("pytest -x tests", "pytest tests"),
        ("python -m pytest -xvs --maxfail 2 | tail", "python -m pytest -vs | tail"),
        ("pytest -qx && bash -x lint.sh", "pytest -q && bash -x lint.sh"),
        ("pytest -rx -k x", "pytest -rx -k x"),
        ("python -m unittest -f; rm -f out", "python -m unittest; rm -f out"),
        ("npm test -- --bail", "npm test --"),
        ("go test -failfast ./...", "go test ./..."),
    ],
)
def test_only_a_runners_own_option_to_stop_early_is_taken_out(command, to_the_end):
    assert without_early_exits(command) == to_the_end
