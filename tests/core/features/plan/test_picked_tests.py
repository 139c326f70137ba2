import pytest

from treadle_core.features.plan.state import AcceptanceTest, PlanSpec, Step
from treadle_core.features.plan.unrun_tests import never_selected

PYTHON = "class Refund:\n    def test_late(s): 1\nclass Tax:\n    def test_rate(s): 1\n"
NODE = """describe("refund", () => {
  describe("edges", () => {
    it("test_late", () => {});
  });
});
describe("tax", () => {
  it("test_rate", () => {});
});"""


@pytest.mark.parametrize(
    ("check", "spare"),
    [
        ("python -m unittest tests.test_new.Refund", ["test_rate"]),
        ("pytest tests/test_new.py::Refund", ["test_rate"]),
        ("pytest tests/test_new.py::Refund::test_late", ["test_rate"]),
        ("pytest tests/test_new.py::test_new", ["test_late", "test_rate"]),
        ("python -m unittest tests.test_new.T.test_late", ["test_rate"]),
        ("python -m unittest -v tests.test_other", ["test_late", "test_rate"]),
        ("python -m unittest -k test_late", ["test_rate"]),
        ("pytest tests/test_other.py::test_late tests/test_new.py::Tax", ["test_late"]),
        ("pytest -k 'late or nothing'", ["test_rate"]),
        ("node --test --test-name-pattern=refund tests/test_new.js", ["test_rate"]),
        ("pytest tests/test_other.py", ["test_late", "test_rate"]),
        ("python -m unittest tests.test_new", []),
        ("pytest -k 'not slow' tests/test_new.py", []),
        ("make test", []),
        ("python verify.py", []),
        ("grep -q 'def refund' shop.py", ["test_late", "test_rate"]),
    ],
)
def test_a_test_is_spare_if_the_steps_pick_only_others(check, spare):
    suffix, text = ("js", NODE) if "node" in check else ("py", PYTHON)
    test = AcceptanceTest(path=f"tests/test_new.{suffix}", mode="100644", text=text)

    plan = PlanSpec(steps=(Step(title="A", check=check),), acceptance_tests=(test,))

    assert [*never_selected(plan)] == spare
