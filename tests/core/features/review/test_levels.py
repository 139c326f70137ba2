from itertools import product

import pytest

from treadle_core.features.review.levels import Risk, review_level

ORDINARY = Risk(True, True, 400, 20, False, False, False)
ORDER = ["none", "light", "full", "operator"]
EVERY_RISK = [
    Risk(*facts)
    for facts in product(*[(False, True)] * 2, (400, 401), (20, 21), *[(False, True)] * 3)
]


@pytest.mark.parametrize(
    ("change", "level", "reviewers"),
    [
        (
            {"ships": False, "has_check": False, "lines": 9_999, "touches_sensitive": True},
            "none",
            0,
        ),
        ({}, "light", 1),
        ({"has_check": False}, "full", 3),
        ({"lines": 401}, "full", 3),
        ({"files": 21}, "full", 3),
        ({"touches_dependencies": True}, "full", 3),
        ({"touches_sensitive": True}, "full", 3),
        ({"has_concerns": True, "ships": False}, "light", 1),
        ({"touches_protected": True, "ships": False}, "operator", 0),
        ({"touches_protected": True, "lines": 401}, "operator", 3),
    ],
)
def test_each_row_of_the_table(change, level, reviewers):
    assert review_level(ORDINARY._replace(**change), "none")[:2] == (level, reviewers)


@pytest.mark.parametrize("floor", ["none", "light", "full"])
def test_a_floor_only_raises_and_nothing_lowers_operator(floor):
    for risk in EVERY_RISK:
        level = review_level(risk, floor).name
        assert level == max(review_level(risk, "none").name, floor, key=ORDER.index)
        assert (level == "operator") == risk.touches_protected
