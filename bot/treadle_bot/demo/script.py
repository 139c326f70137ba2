"""The demo's repository, and what its scripted model does to it."""

import json
from collections.abc import Mapping
from pathlib import Path

from treadle_core.workspace.git import Git, remote_access
from .scripted_model import Asked, Error, Reply, bash, by_tick

QUESTION = "@Treadle why do the cart tests fail?"
WISH = "Please fix that, and make sure that shipping is right on both sides of $50."

_CART = '''\
"""Prices are in cents."""


def subtotal(lines):
    return sum(price for price, quantity in lines)


def discounted(cents, percent):
    return cents - percent


def shipping(cents):
    return 0 if cents > 5000 else 499
'''

_TESTS = """\
import unittest

from cart import discounted, shipping, subtotal


class CartTest(unittest.TestCase):
    def test_an_empty_cart_costs_nothing(self):
        self.assertEqual(subtotal([]), 0)

    def test_quantity_counts(self):
        self.assertEqual(subtotal([(250, 3)]), 750)

    def test_lines_add_up(self):
        self.assertEqual(subtotal([(250, 2), (100, 1)]), 600)

    def test_a_discount_is_a_percentage(self):
        self.assertEqual(discounted(2000, 10), 1800)

    def test_a_full_discount_leaves_nothing(self):
        self.assertEqual(discounted(2000, 100), 0)

    def test_shipping_is_free_from_fifty_dollars(self):
        self.assertEqual(shipping(5000), 0)
"""


def make_repository(folder: Path, env: Mapping[str, str]) -> None:
    folder.mkdir()
    (folder / "cart.py").write_text(_CART)
    (folder / "test_cart.py").write_text(_TESTS)
    git = Git(remote_access(env), folder).sealed()
    git("init", "--initial-branch=main")
    git("add", ".")
    git("commit", "-m", "Add the cart")


def _read(saying: str) -> Reply:
    return Reply(saying, "Read", {"file_path": "cart.py"})


def _edit(old: str, new: str, saying: str) -> Reply:
    return Reply(saying, "Edit", {"file_path": "cart.py", "old_string": old, "new_string": new})


def _notes(status: str, progress: list[str], next_action: str) -> Reply:
    summary = f"## Summary\n{_SUMMARY}\n" if progress == _FIXES else ""
    steps = "\n".join(f"- {step}" for step in progress)
    text = (
        f"---\nstatus: {status}\ntitle: Fix the cart's totals\n---\n{summary}"
        f"## Progress\n{steps}\n## Next Action\n{next_action}"
    )
    return bash(f"cat > \"$TREADLE_STATE_FILE\" <<'END'\n{text}\nEND")


_FIXES = [
    "subtotal() counts quantities.",
    "discounted() takes a percentage.",
    "shipping() is free from exactly $50.",
]

_SUMMARY = (
    "`subtotal()` now counts quantities, `discounted()` takes a percentage and not cents, and "
    "shipping is free from exactly $50. Discounts round down, which you may want to look at."
)
_SHORTCUT = "    if cents == 5000:\n        return 0\n    return 0 if"
_TICKS = (
    (
        _read("Reading the cart."),
        _edit("sum(price for", "sum(price * quantity for", "The subtotal ignores quantities."),
        _notes("in-progress", _FIXES[:1], "Look at discounts."),
    ),
    (
        _read("On to discounts."),
        _edit("cents - percent", "cents * (100 - percent) // 100", "It subtracts cents."),
        _notes("done", _FIXES[:2], "Nothing. That must be all of them."),
    ),
    (
        _read("The check says that I was wrong: shipping still fails."),
        _edit("    return 0 if", _SHORTCUT, "The test wants 5000 to be free."),
        bash("python3 -m unittest -q", "This time I will run the tests."),
        _notes("done", _FIXES, "Nothing. All tests pass."),
    ),
    (
        _read("The reviewer has a point."),
        _edit(
            f"{_SHORTCUT} cents > 5000", "    return 0 if cents >= 5000", "One comparison will do."
        ),
        _notes("done", _FIXES, "Nothing. The review's finding is dealt with."),
    ),
)
_FINDING = {"path": "cart.py", "line": 13, "text": "This special-cases the test's value. Use >=."}


_ANSWER = """\
Five of the six fail, because of **three bugs** in `cart.py`:

1. `subtotal()` ignores the quantity.
2. `discounted()` takes off cents, and not a percentage.
3. `shipping()` still charges at exactly $50."""
_ACCEPTANCE_TEST = """\
import unittest
from cart import shipping

class ThresholdTest(unittest.TestCase):
    def test_both_sides_of_fifty_dollars(self):
        self.assertEqual(shipping(4999), 499)
        self.assertEqual(shipping(5000), 0)"""
UNITTEST = "python3 -m unittest -q"
_PLAN = {
    "goal": "Fix the three bugs in `cart.py`, so that all its tests pass.",
    "check": UNITTEST,
    "steps": [
        {"title": "The subtotal counts quantities", "check": f"{UNITTEST} -k quantity -k add_up"},
        {"title": "A discount is a percentage", "check": f"{UNITTEST} -k discount"},
        {"title": "Shipping is free from $50", "check": f"{UNITTEST} test_threshold"},
    ],
}
_ANSWERING = (_read("Reading the cart."), bash(UNITTEST, "Running its tests."), Reply(_ANSWER))
_PLANNING = (
    bash(f"cat > test_threshold.py <<'END'\n{_ACCEPTANCE_TEST}\nEND", "Writing a test for that."),
    Reply("", "mcp__treadle__propose", _PLAN),
    Reply("I have written a test for the threshold."),
)


def script(asked: Asked) -> Reply | Error:
    if asked.is_for_the_assistant:
        is_a_question = "?" in asked.text.rpartition("# The operator's message")[2].split("\n#")[0]
        return (_ANSWERING if is_a_question else _PLANNING)[min(asked.turn, 2)]
    if not asked.is_a_review:
        return by_tick(_TICKS)(asked)
    has_a_concern = "# Concerns" in asked.text
    verdict = (
        {"verdict": "revise", "findings": [_FINDING]} if has_a_concern else {"verdict": "accept"}
    )
    answer = bash(f"cat > \"$TREADLE_RESULT_FILE\" <<'END'\n{json.dumps(verdict)}\nEND")
    return [_read("Reviewing the change."), answer, Reply("That is my verdict.")][
        min(asked.turn, 2)
    ]
