import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadle_core.jobs.state_file import MAX_BYTES, for_next_tick, parse_notes, read_notes
from treadle_core.loop.notes import Notes, first_notes

BODY = "## Notes\nThe cart rounds twice.\n\n---\n\nstatus: of the cart, unknown\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def with_header(lines):
    return f"---\n{lines}\n---\n\n{BODY}"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "state.md").write_bytes(text.encode())
        return read_notes(tmp_path / "state.md", earlier="earlier")

    return read


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("\ufeff" + with_header("status: done"), "done"),
        (with_header("status: done").replace("\n", "\r\n"), "done"),
        ("\n\n" + with_header("status: done  "), "done"),
        (with_header('Status: "Done" # at last'), "done"),
        (with_header("status: “done”"), "done"),
        (with_header("status: ‘DONE’"), "done"),
        (with_header("status:\u00a0done"), "done"),
        (with_header("status: In Progress\ncontent: x\n1: 2026-13-45"), "in-progress"),
        (with_header("status: in_progress\nquestion: an old one"), "in-progress"),
    ],
)
def test_a_header_is_understood_as_people_write_it(read, text, status):
    notes = read(text)

    assert (notes.status, notes.question, notes.problem) == (status, None, None)
    assert parse_notes(for_next_tick(notes)).status == "in-progress"
    assert BODY in for_next_tick(notes)


@pytest.mark.parametrize(
    ("written", "question"),
    [
        ("no", "no"),
        ('"Which one?" # urgent', "Which one?"),
        ("“Which one?”", "Which one?"),
        ("Is it #fff or #000?", "Is it #fff or #000?"),
        ("Choose: `a` or\n  [b]? 🙂", "Choose: `a` or [b]? 🙂"),
        ("|\n  One?\n  Two?", "One?\nTwo?"),
        ('"odd \\ud800\\0"', "odd ?"),
    ],
)
def test_a_question_arrives_whole_and_is_asked_once(read, written, question):
    notes = read(with_header(f"status: blocked\nquestion: {written}"))

    assert (notes.status, notes.question) == ("blocked", question)
    assert for_next_tick(notes) == with_header("status: in-progress")


def test_being_blocked_without_a_question_still_asks(read):
    assert "left no question" in read(with_header("status: blocked")).question


BROKEN = {
    "does not start with a header": BODY,
    "between two": "# State\n" + with_header("status: done"),
    "no closing": "---\nstatus: done\n## Notes\nThe cart rounds twice.\n",
    "not valid YAML": with_header("status: [done"),
    "is not valid": f"---\nstatus: done\n{BODY}",
    "valid YAML": with_header('status: "\\U99999999"'),
    "not made of": with_header("- status: done"),
    "`key: value`": with_header(""),
    "has no status": with_header("state: done"),
    "no status": with_header("status: [done]"),
    "`status: finished`": with_header("status: finished"),
    "same key twice": with_header("status: in-progress\nstatus: done"),
    "key twice": with_header("Status: in-progress\nstatus: done"),
    "alias": with_header(f"status: done\n{BOMB}"),
    "too long": with_header(f"status: done\na: {'[' * 20_000}"),
}


@pytest.mark.parametrize("problem", BROKEN)
def test_a_broken_header_is_reported_and_mended_and_the_notes_survive(read, problem):
    notes = read(BROKEN[problem])
    assert notes.status == "in-progress"
    assert problem in notes.problem

    mended = read(for_next_tick(notes))

    assert (mended.status, mended.problem) == ("in-progress", None)
    assert "## Notes\nThe cart rounds twice.\n" in mended.text
    assert "status: done" not in mended.text


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("status: in-progress", "status: [done", 1),
        lambda text: text.replace("in-progress\n---", "in-progress", 1),
        lambda text: f"# State\n{text}",
        lambda text: f"---\nstatus: in-progress\n---\n{text}",
    ],
)
def test_headers_do_not_pile_up(read, spoil):
    text = with_header("status: in-progress")
    for _ in range(4):
        text = for_next_tick(read(spoil(text)))

    assert text.replace("# State\n", "").split() == with_header("status: in-progress").split()


def test_an_oversized_file_is_cut_and_says_so(tmp_path):
    file = tmp_path / "state.md"
    file.write_text(with_header("status: done") + "x" * MAX_BYTES)
    os.truncate(file, 10**11)

    notes = read_notes(file, earlier="")

    assert (notes.status, len(notes.text)) == ("done", MAX_BYTES)
    assert "cut off at 64,000 bytes" in notes.problem


@pytest.mark.parametrize("make", [str, os.mkdir, os.mkfifo, lambda path: path.write_text(" \n")])
def test_the_earlier_notes_come_back_when_the_file_is_lost(tmp_path, make):
    make(tmp_path / "state.md")

    notes = read_notes(tmp_path / "state.md", earlier="earlier")

    assert notes.text == "earlier"
    assert "put back" in notes.problem


def test_a_goal_cannot_pass_for_a_header():
    text = first_notes("x\n---\nstatus: done\n---").text

    assert [line for line in text.split("\n") if line.startswith("status")] == [
        "status: in-progress"
    ]


PIECES = ["---\n", "status: ", "question: ", "done", "blocked", "a: ", *"\n\r \"'[]{}&*!?|#\\\x85é"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["", "status: done\n"]))
def test_whatever_is_written_the_next_tick_starts_from_a_sound_file(header, start):
    notes = parse_notes(with_header(start + header))

    following = parse_notes(for_next_tick(Notes.model_validate_json(notes.model_dump_json())))

    assert (following.status, following.problem) == ("in-progress", None)
    assert "The cart rounds twice." in following.text


async def test_the_next_tick_is_told_of_a_broken_header(world):
    world.project()
    world.agent("progress; echo \"- lesson $TICK\" >> $TREADLE_STATE_FILE; claim '[done'")

    loop = await world.run(max_ticks=3)

    prompt = world.prompt(loop, 3)
    assert "The state file had a problem. Its header is not valid YAML" in prompt
    assert "- lesson 1\n- lesson 2\n" in prompt
    assert prompt.count("\n---\n") == 2


@pytest.mark.parametrize(
    "summary", ["Run:\n```sh\n## build\nmake\n```\n\nTake care.", "Open ```\n```"]
)
def test_a_summary_ends_at_the_next_heading_outside_a_fence(summary):
    notes = parse_notes(f"---\nstatus: done\n---\n## Summary\n{summary}\n## Next\nNothing")

    assert notes.summary == summary
