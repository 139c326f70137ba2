import json
import random
import re
import subprocess
import textwrap

import pytest

from treadle_core.errors import Refused
from treadle_core.features.assistant.result_file import DraftStep
from treadle_core.features.plan.prd import read_prd
from treadle_core.features.plan.state import Step
from treadle_core.features.plan.task_lists import (
    as_task_list,
    steps_if_checked,
    steps_in,
    steps_in_lines,
)

REFUNDS = Step(title="Add refunds", check='pytest -k "a or b"')


@pytest.mark.parametrize(
    "text",
    [
        '- [ ] Add refunds\n  check: pytest -k "a or b"',
        "* [ ] Add refunds\r\n    - Check: `pytest -k “a or b”`\r\n",
        '1. [ ] Add refunds (check: `pytest -k "a or b"`)',
        '- [x] Done\n- [ ] Add refunds — check: `pytest -k "a or b"`\n```\n- [ ] Sample\n```',
    ],
)
def test_a_task_has_its_check_on_its_line_or_below_it(text):
    assert steps_in(text) == (REFUNDS,)


def test_an_empty_text_has_no_steps():
    assert steps_in("") == steps_in_lines("") == ()


def test_code_in_a_title_is_no_check():
    assert steps_in("- [ ] Rename `add`\n- A remark") == (Step(title="Rename `add`"),)


def test_what_a_form_shows_is_read_back_and_a_new_line_needs_no_box():
    typed = f"{as_task_list([REFUNDS])}\nWrite docs\n2. Lint\ncheck: ruff ."

    assert steps_in_lines(typed) == (
        REFUNDS,
        Step(title="Write docs"),
        Step(title="Lint", check="ruff ."),
    )


def test_a_prd_gives_its_open_stories_by_priority():
    stories = [
        {"id": "US-1", "title": "Old", "passes": True},
        {
            "title": "Later",
            "priority": 2,
            "notes": "Mind tax",
            "acceptanceCriteria": ["It is fast"],
        },
        {"title": "Add refunds", "priority": 1, "check": REFUNDS.check},
    ]

    goal, steps = read_prd(json.dumps({"description": "A shop", "userStories": stories}))

    assert steps == (REFUNDS, Step(title="Later"))
    assert goal == "A shop\n\n## Add refunds\n\n## Later\nMind tax\n- It is fast"


@pytest.mark.parametrize("text", ["{", "{}", "[]", "[{}]", '{"userStories": 3}'])
def test_a_prd_that_holds_no_work_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        read_prd(text)


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("- [ ] Do it\n  check: a\n  check: b\n", "(a) && (b)"),
        ("- [ ] Do it\n\n  check: a b\n\nSome prose.\n", "a b"),
        ("- [ ] Do it\ncheck: a b\n", "a b"),
        ("- [ ] Do it\n  check: **a b**\n", "a b"),
        ("- [ ] Do it\n  check: `a b` must pass.\n", "a b"),
        ("- [ ] Do it\n  check:\n\n  ```sh\n  # Now\n  $ cd a\n  $ b\n  ```\n", "cd a && b"),
        ("- [ ] Do it\n  - **Check:** `a b`\n", "a b"),
        ("- [ ] Do it (check: “a b”)\n", "a b"),
        ("- [ ] Do it\n  check: 'a b'\n<!--\n- [ ] Not this\n-->\n", "a b"),
        ("- [ ] Do it\n  check: ! grep '“It’s”' “a b”\n", "! grep '“It’s”' \"a b\""),
        ('- [ ] Do it\n  check: "./a b" -k "c"\n', '"./a b" -k "c"'),
    ],
)
def test_no_check_is_lost_to_the_way_that_it_is_written(text, check):
    assert steps_in(text) == (Step(title="Do it", check=check),)


def test_a_check_with_no_command_beside_it_is_refused():
    with pytest.raises(Refused, match="on the same line"):
        steps_in("- [ ] Do it\n  **Check:**\n  - a b\n")


@pytest.mark.parametrize("box", ["x", " "])
def test_a_check_below_a_subtask_belongs_to_the_task_that_it_is_indented_under(box):
    steps = steps_in(f"- [ ] Outer\n  - [{box}] Inner\n    check: b\n  check: a\n")

    inner = [Step(title="Inner", check="b")] * (box == " ")
    assert steps == (Step(title="Outer", check="a"), *inner)


def test_a_list_with_nothing_left_to_do_is_refused():
    with pytest.raises(Refused, match="nothing to do"):
        steps_in("Do it.\n- [x] One\n")


@pytest.mark.parametrize("task", ["A\n  check: `a` and `b`", "A (check: `a`) and B (check: `b`)"])
def test_two_commands_on_one_line_are_refused(task):
    with pytest.raises(Refused, match="line of its own"):
        steps_in(f"- [ ] {task}")


def test_a_note_under_a_step_of_a_form_is_not_lost_unseen():
    with pytest.raises(Refused, match="“Keep ints” in the goal"):
        steps_in_lines("Double it\n  check: a\n  Keep ints")


def test_a_command_in_brackets_needs_its_backticks():
    with pytest.raises(Refused, match="backticks"):
        steps_in("- [ ] Refund (check: test -f refund.txt)")


def test_what_a_prd_holds_under_other_keys_reaches_the_goal():
    story = {"id": "US-1", "title": "Refund", "acceptance_criteria": ["Within 30 days"]}

    goal, _ = read_prd(json.dumps({"constraints": "No new tables", "userStories": [story]}))

    assert all(text in goal for text in ("Within 30 days", "No new tables", "US-1"))


def _fenced(script):
    return "  check:\n  ```sh\n" + textwrap.indent(script, "  ") + "\n  ```\n"


@pytest.mark.parametrize("after", ["", "  check: true\n"])
@pytest.mark.parametrize(
    "script",
    [
        "true  # First\ntest -f b",
        "`echo true`\ntest -f b",
        "test -f b\nfalse || true",
        "test -f b\ntrue; true",
        "test -f b && true\ntrue  # Last",
        "! test ! -f b\ntrue  # Last",
        "true \\\n  && test -f b",
        "true &&\n  test -f b",
        "for name in b .; do\n  test -e $name\ndone",
        "if true; then\n  test -f b\n  true\nfi\ntrue",
        "sh <<'END'\n# Inside\n\ntest -f b\nEND\ntrue",
        "echo '<!-- b -->' | grep -q b\ntest -f b",
    ],
)
def test_a_fenced_script_passes_only_if_each_of_its_commands_does(script, after, tmp_path):
    [step] = steps_in(f"- [ ] Make b\n{_fenced(script)}{after}")

    def passes():
        return subprocess.run(["bash", "-c", step.check], cwd=tmp_path, check=False).returncode == 0

    assert not passes()
    (tmp_path / "b").touch()
    assert passes()


@pytest.mark.parametrize(
    "check", ["a \\\n    b", "a &&\n    b", "a\n    && b", "|\n    a", 'a "b\n    c"']
)
def test_a_check_that_runs_past_its_line_is_refused(check):
    with pytest.raises(Refused, match="code fence"):
        steps_in(f"- [ ] Do it\n  check: {check}\n")


def test_a_script_that_the_shell_cannot_read_is_refused():
    with pytest.raises(Refused, match="`for a in b; do` is not a whole shell command"):
        steps_in("- [ ] Do it\n" + _fenced("true\nfor a in b; do\n  true"))


def test_a_comment_mark_in_a_check_is_part_of_it():
    [step] = steps_in("- [ ] Mark it <!-- soon -->\n  check: grep '<!-- a -->' b <!-- c -->\n")

    assert step == Step(title="Mark it", check="grep '<!-- a -->' b")


def test_a_prd_is_read_in_any_letter_case_and_each_line_of_its_check_counts():
    stories = [{"Title": "Old", "Passes": True}, {"Title": "New", "Check": "a\r\nb"}]

    assert read_prd(json.dumps({"UserStories": stories}))[1] == (Step(title="New", check="a && b"),)


def test_each_line_of_an_assistants_check_counts_and_a_revision_can_repeat_it():
    first = DraftStep(title="Do it", check="a  # One\nb")

    assert first.check == "set -e\na  # One\n[ $? = 0 ] || exit 1\nb"
    assert DraftStep(**first.model_dump()) == first


@pytest.mark.parametrize(
    "task", ["Do it\n" + _fenced("# Soon"), "Do it" + _fenced("a"), "Do it\n  Then" + _fenced("a")]
)
def test_a_fence_that_gives_no_check_is_refused(task):
    with pytest.raises(Refused, match=r"must have a command|meant to give a check"):
        steps_in(f"- [ ] {task}")


@pytest.mark.parametrize(
    "below",
    [
        "  check: a\n  ```\n  b\n  ```",
        "  check: a\n\n```sh\nb\n```",
        _fenced("a") + "\n  ```\n  b\n  ```",
        _fenced("a") + "  and\n  ~~~\n  b\n  ~~~",
        "  check: pytest a.py\n    b.py",
        "  check: pytest a.py\nb.py",
        "  check: `a`\n  `b`",
        "  check: a\n  - b",
        "  - check: a\n    - b",
    ],
)
def test_text_that_may_be_part_of_the_check_above_it_is_refused(below):
    with pytest.raises(Refused, match="seems to go on below"):
        steps_in(f"- [ ] Do it\n{below}\n")


@pytest.mark.parametrize(
    "below",
    [
        "  As in\n  ```\n  sample()\n  ```\n  check: a",
        "  - check: a\n  - A note\n    that is long",
        "  Checks: a\n## Notes\nKeep ints",
        "  check: a\n  <!-- Why -->\n- [ ] ~~Not this~~\n  check: b",
        "  check: a\n\nAs in\n```\nsample()\n```",
    ],
)
def test_a_note_that_cannot_be_taken_for_a_check_is_allowed(below):
    assert steps_in(f"- [ ] Do it\n{below}\n") == (Step(title="Do it", check="a"),)


@pytest.mark.parametrize("dash", ["-", "—"])
def test_a_command_after_a_dash_needs_its_backticks(dash):
    with pytest.raises(Refused, match="backticks"):
        steps_in(f"- [ ] Refund {dash} check: test -f a")


def test_none_is_no_command():
    assert steps_in("- [ ] Do it\n  check: None") == (Step(title="Do it"),)


def test_a_story_may_list_its_checks():
    story = {"title": "Do it", "Checks": ["a", "b"]}

    assert read_prd(json.dumps([story]))[1] == (Step(title="Do it", check="(a) && (b)"),)


def test_a_check_outside_any_story_is_refused():
    with pytest.raises(ValueError, match="belongs in a story"):
        read_prd(json.dumps({"check": "a", "stories": [{"title": "Do it"}]}))


@pytest.mark.parametrize("box", ["[ ]\xa0", "[\xa0] ", "[~] ", "[/] ", "[  ] ", "[] ", "[ ]"])
def test_any_box_without_a_tick_is_a_step(box):
    text = (
        f"- [ x] Done\n- [x](a.md)\n- [1] A source\n- [...] More\n- {box}Do it\n\xa0\xa0check: a\n"
    )

    assert steps_in(text) == (Step(title="Do it", check="a"),)


def test_a_check_under_no_task_is_refused_in_a_task_list():
    assert steps_in("- Two\n  check: b\n") == ()
    with pytest.raises(Refused, match="“check: b” belongs to no task"):
        steps_in("- [ ] One\n  check: a\n- Two\n  check: b\n")


def test_a_task_that_is_partly_struck_out_is_refused():
    with pytest.raises(Refused, match="partly struck out"):
        steps_in("- [ ] ~~Migrate~~ not needed\n")


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Do\n  it\n  check : a",
        "- [ ] Do\n  it (check: `a`)",
        "- [ ]\n  Do it\n  `check: a`",
        "> - [ ] Do it\n>   check:\n>   ```\n>   a\n>\n>   ```",
        "[+] A log\n\n[ ] Do it [check: `a`]",
        "☑ Done\r☐ Do it\r  (check: a)",
        "### \\[ \\] Do it\ncheck: $ a",
        "- [ ] Do it\n  check: ```sh\n  a\n  ```",
        "````md\n```\n- [ ] A sample\n```\n````\n- [ ] Do it\n  check 1: run `a`",
        "```b``` is code\n- [ ] Do it\n  Keep `<!--`\n  check: a\n- [x] Keep `-->`\n- [ ]",
    ],
)
def test_a_loose_layout_is_read_as_it_looks(text):
    assert steps_in(text) == (Step(title="Do it", check="a"),)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("- [ ] Add a health check: `/health`", "meant to give a check"),
        ("- [ ] Do it\n  - [ ] check: a", "meant to give a check"),
        ("- [ ] Do it\n  chek: a", "meant to give a check"),
        ("- [ ] Do it\n  test: a", "meant to give a check"),
        ("- [ ] Do it\n  Verify: `a`", "meant to give a check"),
        ("- [ ] Do it\n  Verify with `a`", "meant to give a check"),
        ("- [ ] Do it. Check: a", "backticks"),
        ("- [ ] Do it\n  ```\n  check: a\n  ```", "above the code fence"),
        ("- [ ] Do it\n  check: `a` prints 4", "“prints 4” would not count"),
        ("- [ ] Do it\n  check: `a` && b", "would not count"),
        ("- [ ] Do it\n- [x] Done\n\ncheck: a", "belongs to no task"),
        ("- [ ] Do it\n  ```\n- [ ] More\n  ```", "Close the code fence"),
        ("- [ ] Do it\n<!-- Soon\n- [ ] More", "Close the code fence or comment"),
        ("- [ ] A\n  check - pytest -q", "may be meant to give a check"),
        ("- [ ] A\n  check → pytest -q", "may be meant to give a check"),
        ("- [ ] A\n  check: a\n- [x] B\ncheck: b", "belongs to no task"),
        ("- [ ] A\n  ```sh\n  pytest -q\n  ```", "may be meant to give a check"),
        ("- [ ] A -- `test -f a`", "may be meant to give a check"),
        ("- [ ] A\n- [-] B", "may mean dropped or under way"),
    ],
)
def test_what_may_be_meant_as_a_check_or_a_task_is_never_passed_over(text, why):
    with pytest.raises(Refused, match=why):
        steps_in(text)


def test_a_title_may_speak_of_a_check():
    titles = ["Explain the `check:` key", "Check that carts work"]
    text = "".join(f"- [ ] {one}\n  Test: by hand, like the type check: slowly\n" for one in titles)

    assert [step.title for step in steps_in(text)] == titles


def test_each_check_of_a_random_layout_is_read_unless_the_list_is_refused():
    pick, read = random.Random(1).choice, 0
    for _ in range(150):
        text = ""
        for name in ("one", "two"):
            label = pick(["check:", "Check :", "**Check:**", "- checks:", "(check:", "check 2:"])
            command = pick([" {}", " `{}`", " `{}`)", "\n  ```\n  {}\n  ```", " “{}”"])
            gap = pick([" ", ". ", "\n", "\n  ", "\n\n\t", "\n  Note\n  ", "\n\nText\n"])
            text += f"{pick(['- ', '  1. ', '> * ', ''])}[ ] Task{gap}{label}{command}\n".format(
                name
            )
        try:
            steps = steps_in(text)
        except Refused:
            continue
        read += 1
        assert sorted(re.findall("one|two", " ".join(s.check or "" for s in steps))) == [
            "one",
            "two",
        ]
    assert read > 20


@pytest.mark.parametrize(
    "check", ["set -e\na  # One\n[ $? = 0 ] || exit 1\nb", '"./a b"', "`which a`", "grep '```' a"]
)
def test_a_form_shows_any_check_so_that_it_is_read_back(check):
    steps = (Step(title="Do it", check=check), REFUNDS)

    assert steps_in_lines(as_task_list(steps)) == steps


@pytest.mark.parametrize("given", [{"checks": ["a", "b"]}, {"Check": "a", "command": "b"}])
def test_no_check_of_an_assistant_is_lost_to_its_key(given):
    assert DraftStep(title="Do it", **given).check == "(a) && (b)"


def test_a_priority_may_be_a_word():
    stories = [{"title": str(one), "priority": one} for one in (None, "low", "P0", "High")]

    assert [step.title for step in read_prd(json.dumps(stories))[1]] == [
        "P0",
        "High",
        "low",
        "None",
    ]


def test_a_fault_in_a_prd_names_its_story():
    with pytest.raises(ValueError, match="`passes` of story 2 must be true or false"):
        read_prd(json.dumps({"userStories": [{"title": "A"}, {"passes": "soon"}]}))


def test_a_check_that_a_story_has_twice_is_refused():
    with pytest.raises(ValueError, match="`check` is there twice"):
        read_prd('[{"title": "Do it", "check": "a", "Check": "b"}]')


@pytest.mark.parametrize(
    "note", ["Acceptance: `pytest -q`", "Done when: `npm test` passes", "- `make lint` must pass."]
)
def test_a_note_that_ends_in_a_test_command_is_refused(note):
    with pytest.raises(Refused, match="may be meant to give a check"):
        steps_in(f"- [ ] Do it\n  {note}")


@pytest.mark.parametrize("note", ["File: `src/a.py`", "First: `npm install a`", "`pytest` is slow"])
def test_other_code_in_a_note_is_no_check(note):
    assert steps_in(f"- [ ] Do it\n\n  {note}") == (Step(title="Do it"),)


@pytest.mark.parametrize("keys", [{"testCommand": "a"}, {"acceptanceCriteria": ["check: a"]}])
def test_a_storys_check_in_another_place_is_refused(keys):
    with pytest.raises(ValueError, match="may be meant as a check"):
        read_prd(json.dumps([{"title": "Do it", **keys}]))


def test_a_prds_false_value_reaches_the_goal():
    assert "partly: false" in read_prd(json.dumps([{"title": "Do it", "partly": False}]))[0]


def test_a_task_that_is_struck_out_takes_its_subtasks_along():
    assert [one.title for one in steps_in("- [ ] ~~A~~\n  - [ ] A1\n- [ ] B")] == ["B"]


def test_a_typed_list_is_a_plan_only_if_it_has_a_check():
    assert steps_if_checked("Fix\n- [x] I have searched\n- [-] Later\n- [ ] Soon") == ()
    assert len(steps_if_checked("Fix\n- [ ] A (check: `true`)\n- [ ] B")) == 2


@pytest.mark.parametrize("bullet", ["◦", "▪︎", "○"])
def test_slacks_inner_bullets_are_bullets(bullet):
    text = f"• [ ] A\n    {bullet} check: true\n    {bullet} [ ] B"

    assert [(one.title, one.check) for one in steps_if_checked(text)] == [
        ("A", "true"),
        ("B", None),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "→ check: x",
        "✅ check: x",
        ":white_check_mark: check: x",
        "a) check: x",
        "Then check: make a",
    ],
)
def test_a_check_behind_any_other_mark_is_never_passed_over(line):
    with pytest.raises(Refused, match="check"):
        steps_if_checked(f"- [ ] A\n  {line}")


@pytest.mark.parametrize(
    "more",
    [{"subtasks": [{"check": "true"}]}, {"validation": "pytest -q"}, {"notes": "Hm\ncheck: true"}],
)
def test_a_check_anywhere_else_in_a_story_is_refused(more):
    with pytest.raises(ValueError, match="may be meant as a check"):
        read_prd(json.dumps([{"title": "A", **more}]))


@pytest.mark.parametrize("read", [steps_in, steps_if_checked])
@pytest.mark.parametrize(
    "text",
    [
        "Go\n1. One\n   check: pytest -q a.py\n2. Two",
        "Go\ncheck: `test -f a`",
        "Go\ncheck: ruff check .",
        "| Task | Check |\n|--|--|\n| One | `pytest -q` |",
        "Go\ncheck: my-tool lint --strict",
        "Go (check: `pytest -q`)",
        "Go\n- [ ] One\n  Done when: pytest -q",
        "Go\n- [ ] One\n  **Validation:** npm test",
        "Go\n- [ ] One\n  test: pytest -q",
        "Go\n- [ ] One\n  Done when: `pytest -q` passes",
    ],
)
def test_a_goal_is_refused_where_a_loop_file_would_be(read, text):
    with pytest.raises(Refused, match=r"belongs to no task|may be meant"):
        read(text)


def test_a_goal_with_no_task_may_have_words_after_check():
    assert steps_in("Go\nCheck: that nobody is charged twice") == ()


def test_a_check_that_only_prints_its_failure_is_refused():
    with pytest.raises(Refused, match="exit status"):
        steps_in('- [ ] A\n  check: test -f a && echo PASS || echo "FAIL"')


def test_a_fenced_check_that_reads_an_exit_status_is_left_as_it_is():
    script = "sh -c 'exit 2'\n[ $? -eq 2 ]"
    fence = textwrap.indent(f"check:\n```sh\n{script}\n```", "  ")

    assert [one.check for one in steps_in(f"- [ ] A\n{fence}")] == [script]


def test_a_check_in_the_description_of_the_whole_file_is_refused():
    with pytest.raises(ValueError, match="may be meant as a check"):
        read_prd(json.dumps({"description": "A\ncheck: true", "userStories": [{"title": "B"}]}))


@pytest.mark.parametrize(
    "task",
    [
        "A\n  Done when: make the total right\n  Test plan: go through the cart",
        "Update — `pytest.ini`",
        "Add it (`./src/a.py`)",
        "A\n  ```python\n  test = 1\n  ```",
        "A\n  ```\n  curl /api/refunds\n  ```",
    ],
)
def test_words_names_and_samples_are_no_commands(task):
    assert [step.check for step in steps_in(f"- [ ] {task}")] == [None]


def test_a_storys_criteria_may_be_one_text():
    story = {"title": "A", "acceptanceCriteria": "npm run typecheck passes", "checks": "a"}

    assert read_prd(json.dumps([story])) == (
        "## A\n- npm run typecheck passes",
        (Step(title="A", check="a"),),
    )


def test_a_form_reads_back_a_title_that_speaks_of_a_check():
    steps = (Step(title="Add a health check: `/health`", check="a"),)

    assert steps_in_lines(as_task_list(steps), {steps[0].title}) == steps


def test_a_list_whose_line_breaks_were_typed_as_escapes_is_refused():
    with pytest.raises(Refused, match="real line breaks"):
        steps_if_checked(r"Go\n- [ ] Count\n  check: pytest -q")


def test_a_title_may_be_wrapped_before_a_number():
    [step] = steps_in("- [ ] Refund within\n      30 days\n  1. A note")

    assert step.title == "Refund within 30 days"


def test_a_story_whose_status_is_done_is_no_step():
    stories = [{"title": "A", "status": "Done"}, {"title": "B", "status": "done", "passes": False}]

    assert read_prd(json.dumps(stories))[1] == (Step(title="B"),)


def test_a_check_in_words_is_refused():
    with pytest.raises(Refused, match="is no shell command"):
        steps_in("- [ ] A\n  check: make sure the page looks right")


def test_a_limit_is_refused_where_it_would_set_none():
    with pytest.raises(Refused, match="set no limit"):
        steps_in("- [ ] A\n  check: test -f a --max-cost 1")
    with pytest.raises(ValueError, match="Give it as --max-cost"):
        read_prd(json.dumps({"maxCost": 1, "userStories": [{"title": "A"}]}))


@pytest.mark.parametrize(
    "heading",
    ["## Out of scope", "**Non-goals**", "Later:", "## Not in this PR", "# Future work (v2)"],
)
def test_a_task_that_is_not_to_be_done_is_refused(heading):
    with pytest.raises(Refused, match="“Two” would be done"):
        steps_in(f"- [ ] One\n\n{heading}\n- [ ] Two")

    steps = steps_in(f"{heading}\n- Two\n\n## Tasks\n- [ ] One")
    assert steps == (Step(title="One"),)


@pytest.mark.parametrize(
    ("typed", "title"),
    [("**Refunds**: add them", "Refunds: add them"), ("Take **kwargs and **rest",) * 2],
)
def test_a_title_loses_only_its_marks_for_bold(typed, title):
    assert steps_in(f"- [ ] {typed}") == (Step(title=title),)


@pytest.mark.parametrize("key", ["done", "Completed"])
def test_a_story_that_says_it_is_done_is_no_step(key):
    stories = [{"title": "One", key: True}, {"title": "Two", key: False}]

    assert read_prd(json.dumps(stories))[1] == (Step(title="Two"),)


@pytest.mark.parametrize("mark", [{"status": "Won't fix"}, {"skip": True}, {"status": "cancelled"}])
def test_a_story_that_is_dropped_is_no_step(mark):
    stories = [{"title": "One", "passes": False, **mark}, {"title": "Two", "skip": False}]

    assert read_prd(json.dumps(stories))[1] == (Step(title="Two"),)


def test_a_fence_that_has_a_commands_output_is_refused():
    with pytest.raises(Refused, match="look like output"):
        steps_in("- [ ] One\n  check:\n  ```console\n  $ pytest -q\n  1 passed\n  ```")


def test_a_check_in_the_background_is_refused():
    with pytest.raises(Refused, match="always passes"):
        steps_in("- [ ] One\n  check: npm test &")
