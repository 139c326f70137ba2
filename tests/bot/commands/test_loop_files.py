from decimal import Decimal

import pytest

from treadle_bot.commands import loop_files
from treadle_bot.commands.actions import request_of
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.grammar import parse_chat
from treadle_core.errors import Refused

CLEAN = """\
---
check: pytest -q {{folder}}
max-ticks: 010
max-cost: 1.10
model: "no"
---
Fix {{ folder }}.
Keep ${{ matrix.os }}.
"""


def request(world, typed, text=CLEAN, folder=None):
    (world.home / "loops").mkdir(exist_ok=True)
    (world.home / "loops/Nightly.md").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )
    return request_of(CommandCall(world.engine, parse_chat(f"start {typed}"), folder=folder))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN,
        CLEAN.replace("max-ticks", "Max_Ticks").replace("check", "CHECK"),
        CLEAN.replace('"no"', "“no”"),
    ],
)
async def test_a_file_reads_the_same_however_it_was_saved(world, text):
    asked = request(world, "--file nightly --set folder=tests/cart", text)

    assert asked.goal == "Fix tests/cart.\nKeep ${{ matrix.os }}."
    assert (asked.check, asked.model) == ("pytest -q tests/cart", "no")
    assert (asked.max_ticks, asked.max_cost) == (10, Decimal("1.10"))


async def test_typed_options_win_and_typed_text_is_added(world):
    asked = request(world, "Be brief --file NIGHTLY.md --set folder=a; rm -rf b --max-ticks 3")

    assert (asked.max_ticks, asked.check) == (3, "pytest -q 'a; rm -rf b'")
    assert asked.goal.endswith("\n\nBe brief")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("---\nmax-tick: 3\n---\nGo", "no key “max-tick”; did you mean “max-ticks”"),
        ("---\nmax-ticks: lots\n---\nGo", "max-ticks needs a whole number"),
        ("---\nmax-ticks: 3\nMax_Ticks: 4\n---\nGo", "“max-ticks” must be there once"),
        ("---\ncheck: [a, b]\n---\nGo", "“check” must be there once, with one plain value"),
        ('---\ncheck: grep " #ok" a\n---\nGo', "YAML ends “check” at"),
        ("---\ncheck:\n---\nGo", "“check” has no value"),
        ("---\ncheck: a: b\n---\nGo", "line 2"),
        ("---\ncheck: true\nGo", "no closing"),
        ("---\n- a\n---\nGo", "not made of"),
        ("Fix {{what}}", "Add --set what="),
        ("Go".encode("utf-16"), "UTF-8"),
        ("x" * 70_000, "larger than"),
    ],
    ids=lambda value: repr(value[:24]),
)
async def test_a_fault_is_named_with_its_file_and_key(world, text, fault):
    with pytest.raises(Refused, match=fault) as refused:
        request(world, "--file nightly", text)

    assert "Nightly.md" in str(refused.value)


async def test_only_someone_on_this_machine_may_name_a_path(world):
    (world.root / "mine.md").write_text("My goal")

    assert request(world, "--file mine.md", folder=world.root).goal == "My goal"
    with pytest.raises(Refused, match="no loop file"):
        request(world, f"--file {world.root / 'mine.md'}")


async def test_every_example_makes_a_request(world):
    examples = loop_files.available(world.engine.home)

    assert len(examples) == 3
    for name, path in examples.items():
        values = "".join(f" --set {p}=it" for p in loop_files.read(path).placeholders - {"goal"})
        assert "{{" not in request(world, f"it --file {name}{values}").goal


@pytest.mark.parametrize("quote", ["", "'", '"'])
@pytest.mark.parametrize("layout", ["---\ncheck: {}\n---\nFix", "- [ ] Fix\n  check: {}"])
async def test_a_value_is_one_word_whether_or_not_its_placeholder_is_quoted(world, layout, quote):
    text = layout.format(f"grep {quote}{{{{old}}}}{quote} a")

    asked = request(world, '--file nightly --set "old=a $b"', text)

    assert "grep 'a $b' a" in str(asked)


async def test_a_value_that_needs_quotes_is_refused_inside_a_quoted_text(world):
    text = '---\ncheck: grep "The {{old}}" a\n---\nFix'

    assert request(world, "--file nightly --set old=b", text).check == 'grep "The b" a'
    with pytest.raises(Refused, match="out of the quoted text"):
        request(world, '--file nightly --set "old=b c"', text)
