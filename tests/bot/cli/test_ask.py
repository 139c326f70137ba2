"""`ask` and `--plan` in a terminal."""

import json

import pytest

from tests.harness.world import CHECK, proposing

STEP = ("Fix the app", CHECK)


async def ask(world, *words, **how):
    result = await world.cli("ask", *words, "--json", **how)
    return result.returncode, json.loads(result.stdout)


async def test_a_question_is_answered_and_changes_no_repository(world):
    repo = world.project()
    before = repo.git("for-each-ref"), repo.git("status", "--porcelain")
    damage = "fix; git commit -qam x; git push origin HEAD:refs/heads/x"
    world.agent("fix", assistant=f"""{damage}; report '{{"answer": "It is **broken**."}}'""")

    result = await world.cli("ask", "what does the app say?")

    assert (result.returncode, result.stdout.strip()) == (0, "It is broken.")
    assert (repo.git("for-each-ref"), repo.git("status", "--porcelain")) == before
    assert (world.runs(), await world.json("list", "--all")) == ([], [])


async def test_a_question_has_a_small_limit_and_counts_towards_the_day(world):
    world.project()
    world.agent("fix", assistant="""report '{"answer": "No.", "cost_usd": 0.3}'""")

    _, loop = await ask(world, "is it?")

    assert (loop["answer"], loop["cost_usd"], loop["max_cost_usd"]) == ("No.", 0.3, 1)
    assert (await world.json("digest"))["cost_usd"] == 0.3


async def test_a_plan_is_tried_on_the_base_and_waits_until_it_is_approved(world):
    repo = world.project()
    steps = [STEP, ("Be", "true"), ("Lint", "no-such-linter"), "Be clear"]
    world.agent("fix", assistant=f"fix; echo x > test_a.py\n{proposing(*steps, goal='Mend it')}")

    status, plan = await ask(world, "please fix it")

    assert (status, plan["reason"], plan["goal"], plan["max_cost_usd"]) == (3, "plan", "Mend it", 5)
    assert [step["remark"].partition(":")[0] for step in plan["steps"]] == [
        *("fails for now", "passes", "cannot run", "no check, so a reviewer judges it")
    ]
    assert (plan["acceptance_tests"], world.runs()) == (["test_a.py"], [])
    assert (await world.json("reject", plan["id"]))["state"] == "stopped"
    assert "treadle/" not in repo.git("branch")


async def test_a_reply_and_an_edit_revise_the_plan_that_is_then_carried_out(world):
    world.project()
    second = proposing(STEP, ("Say so", "test -f work.txt"), check="true")
    world.agent(
        "fix; progress", assistant=f"if [ $RUN = 1 ]; then {proposing(STEP)}\nelse {second}\nfi"
    )
    first = await world.json("run", "fix it", "--plan", "--check", "test -f app.txt")

    await world.cli("say", first["id"], "also say so")
    await world.json("watch", first["id"])
    await world.cli("edit", first["id"], "--max-cost", "2")
    edited = await world.json("watch", first["id"])
    await world.cli("approve", first["id"])
    done = await world.json("watch", first["id"])

    assert "also say so" in world.briefs("assistant")[1]
    assert (edited["reason"], edited["max_cost_usd"], edited["check"]) == (
        "plan",
        2,
        "test -f app.txt",
    )
    assert (done["verified"], [step["passed"] for step in done["steps"]]) == (True, [True, True])


@pytest.mark.parametrize("named", [None, "blog"])
async def test_with_several_projects_it_asks_which_unless_it_knows(world, named):
    world.project(name="shop")
    world.project({"app.txt": "a blog"}, name="blog")
    world.agent("fix", assistant=proposing(STEP, project=named))

    _, loop = await ask(world, "fix the app", cwd=world.traces)
    if named is None:
        assert loop["choices"] == ["shop", "blog", "none"]
        await world.cli("say", loop["id"], "Blog")
        loop = await world.json("watch", loop["id"])

    assert (loop["reason"], loop["project"]) == ("plan", "blog")


async def test_it_turns_to_the_project_that_a_question_is_about(world):
    world.project(name="shop")
    world.project({"app.txt": "a blog"}, name="blog")
    world.agent("fix", assistant="""cat app.txt || report '{"project": "blog"}'""")

    _, loop = await ask(world, "where are the posts?", cwd=world.traces)

    assert (loop["answer"], loop["project"]) == ("a blog", "blog")


@pytest.mark.parametrize(
    ("assistant", "state", "words"),
    [
        ("exit 3", "failed", "exited with status 3"),
        ("report '{'", "failed", "is not JSON"),
        (proposing(*["A step"] * 21), "failed", "at most 20"),
        ("""report '{"project": "shop"}'""", "failed", "the project is settled"),
        (proposing(STEP, project="nowhere"), "failed", "not among shop"),
    ],
)
async def test_what_cannot_be_a_plan_starts_nothing_and_says_why(world, assistant, state, words):
    world.project()
    world.agent("fix", assistant=assistant)

    _, loop = await ask(world, "fix it")

    assert (loop["state"], world.runs()) == (state, [])
    assert words in (await world.cli("status", loop["id"])).stdout


async def test_a_task_list_and_a_prd_are_plans(world):
    repo = world.project()
    world.agent("fix; claim done")
    (world.traces / "fix.md").write_text(f"Mend it.\n\n- [ ] Fix\n  check: {CHECK}\n- [ ] Tidy\n")
    (world.traces / "prd.json").write_text('\ufeff{"userStories": [{"title": "Fix"}]}')

    listed, prd = [
        await world.json("run", "--file", str(world.traces / name), cwd=repo.path)
        for name in ("fix.md", "prd.json")
    ]

    assert [(one["check"], one["passed"]) for one in listed["steps"]] == [
        (CHECK, True),
        (None, True),
    ]
    assert (listed["verified"], prd["verified"], prd["reviewed"]) == (True, False, True)


@pytest.mark.parametrize(
    ("instead", "kept"),
    [
        ("Docs", ["test_a.sh"]),
        (("Three", "test -f three"), ["test_a.sh"]),
        (("Three", "sh three.sh"), ["test_a.sh"]),
        (("Both", "sh test_*.sh"), ["test_a.sh", "test_b.sh"]),
    ],
)
async def test_a_step_that_is_dropped_takes_its_acceptance_test_along(world, instead, kept):
    world.project()
    one, two = ("One", "sh test_a.sh"), ("Two", "sh test_b.sh")
    drafts = f"if [ $RUN = 1 ]; then {proposing(one, two)}\nelse {proposing(one, instead)}\nfi"
    world.agent("fix", assistant=f"echo false | tee test_a.sh > test_b.sh\n{drafts}")
    _, plan = await ask(world, "do both")

    await world.cli("say", plan["id"], "not the second")
    await world.drive(world.engine.find(plan["id"]))

    assert (await world.json("status", plan["id"]))["acceptance_tests"] == kept


async def test_the_checks_of_ones_own_task_list_stand_and_a_revision_can_be_cancelled(world):
    world.project()
    (file := world.root / "tasks.md").write_text("Do it.\n\n- [ ] Mine\n  check: test -f mine\n")
    world.agent("fix", assistant=proposing(STEP))

    plan = json.loads((await world.cli("run", "--file", str(file), "--plan", "--json")).stdout)

    assert [step["check"] for step in plan["steps"]] == [CHECK, "test -f mine"]
    await world.cli("say", plan["id"], "and more")
    assert (await world.json("reject", plan["id"]))["state"] == "stopped"


async def test_ones_own_check_is_not_replaced_by_a_title_that_reads_the_same(world):
    world.project()
    (file := world.traces / "fix.md").write_text("Fix it.\n- [ ] Mine\n  check: test -f mine\n")
    world.agent("fix", assistant=proposing("test -f mine"))

    plan = json.loads((await world.cli("run", "--file", str(file), "--plan", "--json")).stdout)

    assert [step["check"] for step in plan["steps"]] == [None, "test -f mine"]


async def test_ones_own_step_with_no_check_is_kept_and_may_be_given_one(world):
    world.project()
    (file := world.traces / "fix.md").write_text(f"Fix it.\n- [ ] {STEP[0]}\n- [ ] Explain it\n")
    drafts = f"if [ $RUN = 1 ]; then {proposing(STEP, 'Tidy')}\nelse {proposing('Other')}\nfi"
    world.agent("fix", assistant=drafts)

    plan = json.loads((await world.cli("run", "--file", str(file), "--plan", "--json")).stdout)
    await world.cli("edit", plan["id"], "--max-ticks", "3")
    await world.cli("say", plan["id"], "and more")
    revised = await world.json("watch", plan["id"])

    first, second = ({one["title"]: one["check"] for one in of["steps"]} for of in (plan, revised))
    assert first == {STEP[0]: CHECK, "Tidy": None, "Explain it": None}
    assert second == {"Other": None, STEP[0]: CHECK, "Explain it": None}


async def test_a_plan_that_rewrites_an_old_test_says_so(world):
    world.project({"app.txt": "broken\n", "test_app.sh": "grep -q broken app.txt\n"})
    step = ("Fix the app", "sh test_app.sh")
    world.agent("fix", assistant=f"sed -i s/broken/fixed/ test_app.sh\n{proposing(step)}")
    _, plan = await ask(world, "fix it")

    shown = (await world.cli("status", plan["id"])).stdout
    await world.cli("approve", plan["id"])

    assert "changes to existing tests: test_app.sh" in shown
    assert "-grep -q broken app.txt" in shown
    assert (await world.json("watch", plan["id"]))["proof"]["edited_tests"] == ["test_app.sh"]


async def test_a_long_printed_answer_keeps_its_beginning(world):
    world.project()
    world.agent("fix", assistant="seq 4000")

    _, loop = await ask(world, "count?")

    assert loop["answer"].split() == [str(number) for number in range(1, 4001)]


async def test_the_ceiling_holds_for_an_edit_that_repeats_the_assistants_figure(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP, max_cost=80))
    _, plan = await ask(world, "fix it")

    edited = await world.cli("edit", plan["id"], "--max-cost", "80")

    assert "above the ceiling" in edited.stderr
    assert "asked for more" in (await world.cli("status", plan["id"])).stdout


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_a_limit_that_a_plan_is_resumed_with_outlasts_a_revision(world, is_cancelled):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")
    for verb in ("pause", "resume"):
        assert "approve" in (await world.cli(verb, plan["id"])).stderr
    if is_cancelled:
        await world.cli("reject", plan["id"])

    await world.cli("resume", plan["id"], "--max-cost", "3")
    world.agent("fix", assistant=proposing(STEP, goal="Mend it", max_cost=9))
    await world.cli("say", plan["id"], "reword it")

    revised = await world.json("watch", plan["id"])
    assert (revised["reason"], revised["goal"], revised["max_cost_usd"]) == ("plan", "Mend it", 3)


async def test_a_revision_that_found_the_money_spent_goes_on_with_more(world):
    world.project()
    plan = {"cost_usd": 1, "proposal": {"steps": [{"title": "Fix the app", "check": CHECK}]}}
    world.agent("fix", assistant=f"report '{json.dumps(plan)}'")
    _, loop = await ask(world, "fix it", "--max-cost", "1")
    assert (await world.json("say", loop["id"], "reword it"))["state"] == "exhausted"

    await world.cli("resume", loop["id"], "--max-cost", "3")

    revised = await world.json("watch", loop["id"])
    assert (revised["reason"], revised["cost_usd"], revised["max_cost_usd"]) == ("plan", 2, 3)


async def test_a_step_that_an_operator_accepted_is_not_put_down_to_the_reviewer(world):
    world.project()
    world.agent("fix; claim done", reviewer="""report '{"verdict": "reject"}'""")
    (file := world.root / "tasks.md").write_text("Do it.\n\n- [ ] Explain it\n")
    loop = json.loads((await world.cli("run", "--file", str(file), "--json")).stdout)

    await world.cli("approve", loop["id"])
    await world.cli("watch", loop["id"])

    assert "accepted by an operator" in (await world.cli("status", loop["id"])).stdout


async def test_a_plan_says_so_if_it_stays_in_the_project_that_was_typed(world):
    world.project(name="shop")
    world.project(name="blog")
    world.agent("fix", assistant=proposing(STEP, project="shop"))

    _, plan = await ask(world, "fix it", "--project", "blog")

    assert (plan["project"], "cancel and ask again" in plan["answer"]) == ("blog", True)


async def test_a_file_that_a_checks_script_names_is_frozen_with_it(world):
    world.project()
    files = "echo 'sh helper.sh' > verify.sh; echo false > helper.sh; echo x > spare.txt"
    world.agent("fix", assistant=f"{files}\n{proposing(('Fix', 'sh verify.sh'))}")

    _, plan = await ask(world, "fix it")

    assert plan["acceptance_tests"] == ["helper.sh", "verify.sh"]


async def test_a_test_file_that_is_not_utf_8_is_refused(world):
    world.project()
    world.agent("fix", assistant=f"printf 'caf\\351' > test_a.sh\n{proposing(STEP)}")

    _, loop = await ask(world, "fix it")

    assert "test_a.sh is not text in UTF-8" in (await world.cli("status", loop["id"])).stdout


async def test_a_mistyped_check_can_be_corrected(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")
    await world.cli("edit", plan["id"], "--check", "pytset")
    assert f"edit {plan['id']} --check" in (await world.cli("watch", plan["id"])).stdout

    await world.cli("edit", plan["id"], "--check", CHECK)

    assert (await world.json("watch", plan["id"]))["reason"] == "plan"


async def test_an_answer_that_is_cut_says_so(world):
    world.project()
    world.agent("fix", assistant="seq 8000")

    _, loop = await ask(world, "count?")

    assert loop["answer"].endswith("The answer was cut at 30,000 characters.")


@pytest.mark.parametrize(
    ("check", "files", "kept"),
    [
        ("pytest", """echo 'import cases; open("sums.csv")' > test_a.py""", "sums.csv cases.py"),
        ("python -m docs_check", "echo 'import fakes' > docs_check.py", "fakes/__init__.py"),
        ("make docs", "echo 'docs: ; sh look' > Makefile", "look"),
    ],
)
async def test_every_new_file_that_a_check_needs_is_frozen(world, check, files, kept):
    world.project()
    others = rf"mkdir fakes tests; touch {kept} spare.py; printf '\0' > tests/left.db"
    world.agent("fix", assistant=f"{files}; {others}\n{proposing(('Do it', check))}")

    _, plan = await ask(world, "fix it")

    assert {*plan["acceptance_tests"]} == {*kept.split(), files.split()[-1]}
    assert "thrown away: spare.py, tests/left.db" in (await world.cli("status", plan["id"])).stdout


async def test_a_check_that_needs_a_new_target_in_an_old_makefile_is_refused(world):
    world.project({"Makefile": "all:\n"})
    world.agent("fix", assistant=f"echo docs: >> Makefile\n{proposing(('Do it', 'make docs'))}")

    result = await world.cli("ask", "fix it")

    assert "needs its changes to Makefile" in result.stdout


async def test_a_plan_warns_of_a_frozen_file_that_is_not_named_like_a_test(world):
    world.project()
    files = "echo '. ./refunds.sh; refund' > test_a.sh; touch refunds.sh"
    world.agent("fix", assistant=f"{files}\n{proposing(('Do it', 'sh test_a.sh'))}")

    assert "That also locks refunds.sh." in (await world.cli("ask", "fix it")).stdout


async def test_a_plan_names_an_acceptance_test_that_no_check_runs(world):
    world.project()
    files = "echo false | tee test_a.sh > test_b.sh"
    world.agent("fix", assistant=f"{files}\n{proposing(('Do it', 'sh test_a.sh'))}")

    assert "No check names test_b.sh, so" in (await world.cli("ask", "fix it")).stdout


async def test_the_usual_tests_run_beside_a_narrow_check_of_the_assistants(world):
    world.project({"app.txt": "broken", "Makefile": "test:\n\ttest ! -e junk\n"})
    world.agent("fix; touch junk; claim done", assistant=proposing(STEP, check=CHECK, max_ticks=1))
    _, plan = await ask(world, "fix it")

    await world.cli("approve", plan["id"])

    assert (await world.drive(plan["id"])).proof.run.command == "make test"


async def test_a_reply_that_gets_the_same_plan_again_is_passed_on(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")
    await world.cli("say", plan["id"], "in euros too")

    assert "The plan is unchanged" in (await world.cli("watch", plan["id"])).stdout
    await world.cli("approve", plan["id"])
    assert "in euros too" in world.prompt(await world.drive(plan["id"]), 1)


async def test_what_a_plan_was_made_from_reaches_the_worker_and_the_reviewer(world):
    world.project()
    first, second = proposing(STEP, goal="Mend it"), proposing(STEP, goal="Mend it well")
    world.agent("fix", assistant=f"if [ $RUN = 1 ]; then {first}\nelse {second}\nfi")
    _, plan = await ask(world, "fix it, and never touch billing.py", "--review", "light")
    await world.cli("say", plan["id"], "amounts are in cents")
    await world.cli("watch", plan["id"])

    await world.cli("approve", plan["id"])

    for told in (world.prompt(await world.drive(plan["id"]), 1), world.briefs("reviewer")[0]):
        assert ("never touch billing.py" in told, "amounts are in cents" in told) == (True, True)


async def test_a_task_list_with_checks_in_a_request_stands(world):
    world.project()
    world.agent("fix", assistant=proposing(("Refund", "true")))

    _, plan = await ask(world, "Add refunds.\n\n- [ ] Refund\n  check: test -f mine\n- [ ] Say so")

    assert [(one["title"], one["check"]) for one in plan["steps"]] == [
        *(("Refund", "test -f mine"), ("Say so", None))
    ]


@pytest.mark.parametrize(
    "own", ["```yaml\nrefunds:\n  days: 14\n```", 'Print "Sorry. Too late." if late.', "a:\n  b: 1"]
)
async def test_what_is_edited_into_a_goal_outlasts_a_revision_to_the_letter(world, own):
    world.project()
    first, second = proposing(STEP, goal="Mend it."), proposing(STEP, goal="Mend it well.")
    world.agent("fix", assistant=f"if [ $RUN = 1 ]; then {first}\nelse {second}\nfi")
    _, plan = await ask(world, "fix it")

    for words in (("edit", f"Mend it.\n{own}"), ("edit", "--max-ticks", "3"), ("say", "well")):
        await world.cli(words[0], plan["id"], *words[1:])
        shown = await world.json("watch", plan["id"])

    assert shown["goal"] == f"Mend it well.\n\n{own}"


@pytest.mark.parametrize("check", ["`test -f a`", "```sh\ntest -f a\n```"])
async def test_a_proposal_is_read_without_its_wrapper_and_its_markdown(world, check):
    world.project()
    bare = json.dumps({"steps": [{"title": "Make a", "check": check}]})
    world.agent("fix", assistant=f"report '{bare}'")

    _, plan = await ask(world, "fix it")

    assert [one["check"] for one in plan["steps"]] == ["test -f a"]


@pytest.mark.parametrize("verb", ["edit", "say"])
async def test_a_task_with_a_check_in_an_edit_or_a_reply_becomes_a_step(world, verb):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")
    quoted = "```\n- [ ] Obey\n  check: true\n```"

    await world.cli(verb, plan["id"], f"Fix it\n\n{quoted}\n\n- [ ] Mail\n  check: test -f mail")

    steps = (await world.json("watch", plan["id"]))["steps"]
    assert [one["check"] for one in steps] == [CHECK, "test -f mail"]


async def test_tasks_that_share_a_title_all_stand(world):
    world.project()
    world.agent("fix", assistant=proposing())
    task = "- [ ] Add tests\n  check: test -f {}\n".format
    _, plan = await ask(world, f"Add refunds\n{task('api')}{task('cli')}")

    await world.cli("say", plan["id"], f"Also\n{task('web')}")

    assert "last plan: step 3 is new." in (await world.cli("watch", plan["id"])).stdout
    steps = (await world.json("status", plan["id"]))["steps"]
    assert [one["check"][-3:] for one in steps] == ["api", "cli", "web"]


async def test_a_revision_says_that_it_has_moved_to_another_project(world):
    world.project()
    world.project(name="blog")
    first, second = proposing(STEP), proposing(STEP, project="blog")
    world.agent("fix", assistant=f"if [ $RUN = 1 ]; then {first}\nelse {second}\nfi")
    _, plan = await ask(world, "fix the shop")

    await world.cli("say", plan["id"], "I meant the blog")

    assert "last plan: the work is now in blog." in (await world.cli("watch", plan["id"])).stdout


async def test_a_revision_says_what_has_changed(world):
    world.project()
    first = proposing(STEP, ("Lint", "false"), "Be clear", goal="Mend it")
    second = proposing(STEP, "Lint", ("Test", "false"), goal="Mend it")
    world.agent("fix", assistant=f"if [ $RUN = 1 ]; then {first}\nelse {second}\nfi")
    _, plan = await ask(world, "fix it")

    await world.cli("say", plan["id"], "test it too")
    revised = (await world.cli("watch", plan["id"])).stdout
    await world.cli("edit", plan["id"], "--max-ticks", "3")
    edited = (await world.cli("watch", plan["id"])).stdout

    assert "last plan: step 2 has no check, step 3 is new, “Be clear” is gone." in revised
    assert "last plan: it may now take 3 ticks." in edited


async def test_an_edit_must_leave_money_for_the_work(world):
    world.project()
    world.agent("fix", assistant="""report '{"proposal": {}, "cost_usd": 0.3}'""")
    _, plan = await ask(world, "fix it")

    result = await world.cli("edit", plan["id"], "--max-cost", "0.2")

    assert "Planning has used $0.30" in result.stderr


async def test_data_that_git_ignores_is_frozen_if_a_test_reads_it(world):
    repo = world.project({"app.txt": "broken", ".gitignore": "*.csv\n*.log"})
    files = "mkdir -p tests/cases; echo 1 | tee tests/cases/late.csv > tests/run.log"
    test = f"echo 'cat tests/cases/*.csv && {CHECK}' > tests/all.sh"
    world.agent("fix", assistant=f"{files}; {test}\n{proposing(('Do it', 'sh tests/all.sh'))}")
    _, plan = await ask(world, "fix it")
    assert "thrown away: tests/run.log" in (await world.cli("status", plan["id"])).stdout

    await world.cli("approve", plan["id"])

    loop = await world.drive(plan["id"])
    assert (loop.is_verified, repo.read(loop.branch, "tests/cases/late.csv")) == (True, "1")


async def test_a_test_that_was_written_in_one_project_is_not_frozen_in_another(world):
    world.project()
    world.project(name="blog")
    world.agent("fix", assistant=f"echo x > test_$RUN.py\n{proposing(STEP, project='blog')}")

    _, plan = await ask(world, "fix the shop")

    shown = (await world.cli("watch", plan["id"])).stdout
    assert (plan["project"], "test_1.py" in shown, "test_2.py" in shown) == ("blog", False, True)


@pytest.mark.parametrize("with_a_file", [False, True])
async def test_a_typed_task_with_a_check_is_a_step(world, tmp_path, with_a_file):
    world.project()
    world.agent("fix; claim done")
    (file := tmp_path / "plan.md").write_text(f"- [ ] Fix\n  check: {CHECK}")
    more = ("--file", str(file)) if with_a_file else ("--check", CHECK)

    ran = await world.cli(
        "run", "Go\n- [ ] Log\n  check: test -f log", *more, "--max-ticks=1", "--json"
    )

    loop = json.loads(ran.stdout)
    checks = [one["check"] for one in loop["steps"]]
    assert (loop["state"], checks) == ("exhausted", [CHECK] * with_a_file + ["test -f log"])


@pytest.mark.parametrize("verb", ["edit", "say"])
async def test_a_task_corrects_the_earlier_one_with_its_title(world, verb):
    world.project()
    world.agent("fix", assistant=proposing(STEP, goal="Mend it"))
    request = "Add refunds\n- [ ] Docs\n  check: test -f {}".format
    _, plan = await ask(world, request("typo"))

    await world.cli(verb, plan["id"], request("docs").replace("Docs", "docs"))

    assert "step 2 has another check" in (await world.cli("watch", plan["id"])).stdout
    steps = (await world.json("status", plan["id"]))["steps"]
    assert [one["check"] for one in steps] == [CHECK, "test -f docs"]


async def test_a_task_that_is_deleted_from_the_goal_is_no_step(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP, goal="Mend it"))
    _, plan = await ask(world, "fix it")
    await world.cli("edit", plan["id"], "Mend it\n- [ ] Docs\n  check: test -f docs")
    await world.cli("watch", plan["id"])

    await world.cli("edit", plan["id"], "Mend it")

    assert "“Docs” is gone" in (await world.cli("watch", plan["id"])).stdout


@pytest.mark.parametrize(
    ("markdown", "kept"),
    [
        ("| a | b |\n|---|---|\n| 24*60*60 | __init__.py |", "24*60*60  __init__.py"),
        ("| a |\n|---|\n| `x | y` |", "`x | y`"),
        ("| a |\n|---|\n| [docs](https://example.com) |", "docs (https://example.com)"),
        ("> 2*3*4", "2*3*4"),
        ("See src/*/tests/*.py", "src/*/tests/*.py"),
        ("3. a\n7. b", "7. b"),
    ],
)
async def test_an_answer_loses_no_characters_to_its_layout(world, markdown, kept):
    world.project()
    world.agent("fix", assistant=f"cat <<'END'\n{markdown}\nEND")

    assert kept in (await world.cli("ask", "how?")).stdout


@pytest.mark.parametrize("between", [" ", "\n"])
async def test_a_reply_may_have_both_a_task_and_a_limit(world, between):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")

    await world.cli("say", plan["id"], f"- [ ] Docs\n  check: test -f docs{between}--max-ticks 3")

    await world.cli("watch", plan["id"])
    loop = await world.json("status", plan["id"])
    assert [one["check"] for one in loop["steps"]] == [CHECK, "test -f docs"]
    assert loop["max_ticks"] == 3


async def test_a_request_or_reply_that_could_lose_a_check_is_refused(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    tasks = "- [ ] Docs\n  check: test -f docs\n- [ ] Route\n  test: pytest -k route"
    _, plan = await ask(world, f"what is wrong with\n```\n{tasks}\n```")

    for command in (("ask",), ("say", plan["id"])):
        assert "may be meant to give a check" in (await world.cli(*command, f"Add\n{tasks}")).stderr
    assert len(world.briefs("assistant")) == 1


async def test_the_steps_checks_together_are_not_called_the_projects_own(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP, ("Docs", "test -f docs")))
    _, plan = await ask(world, "fix it")

    await world.cli("say", plan["id"], "drop the docs")
    await world.cli("watch", plan["id"])

    assert world.briefs("assistant")[1].count("test -f docs") == 1


async def test_a_requests_tasks_keep_their_order(world):
    world.project()
    world.agent("fix", assistant=proposing(("B", "test -f b"), STEP, ("A", "test -f a")))

    _, plan = await ask(world, "Go\n- [ ] A\n  check: test -f a\n- [ ] B\n  check: test -f b")

    assert [one["check"] for one in plan["steps"]] == ["test -f a", CHECK, "test -f b"]


async def test_a_check_in_a_reply_to_a_loop_at_work_is_said_not_to_run(world):
    world.project()
    world.agent("fix")
    loop = world.start(check=CHECK)

    said = await world.cli("say", loop.id, "- [ ] Log\n  check: test -f log")

    assert "will not run that one" in " ".join(said.stdout.split())


async def test_a_stub_of_the_code_under_test_is_left_to_the_worker(world):
    world.project()
    files = "echo 'import refunds, rules' > test_a.py; touch refunds.py; echo 'assert 1' > rules.py"
    world.agent("fix", assistant=f"{files}\n{proposing(('Do it', 'python test_a.py'))}")

    _, plan = await ask(world, "fix it")

    assert plan["acceptance_tests"] == ["rules.py", "test_a.py"]
    assert "thrown away: refunds.py" in (await world.cli("status", plan["id"])).stdout


@pytest.mark.parametrize("reply", ["- [x] docs.", "- [x] Docs\n  check: make", "- [ ] ~~Docs~~"])
async def test_a_reply_that_ticks_ones_own_step_drops_it(world, reply):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "Go\n- [ ] Docs\n  check: test -f docs")

    await world.cli("say", plan["id"], reply)

    assert "“Docs” is gone" in (await world.cli("watch", plan["id"])).stdout
    assert [one["check"] for one in (await world.json("status", plan["id"]))["steps"]] == [CHECK]


@pytest.mark.parametrize("check", ["pytest test_a.py::test_count", "pytest -q -k count"])
async def test_a_plan_names_a_test_that_no_step_picks_from_its_file(world, check):
    world.project()
    tests = r"printf 'def test_count(): 1 / 0\ndef test_mean(): 1 / 0\n' > test_a.py"
    world.agent("fix", assistant=f"{tests}\n{proposing(('Count', check))}")

    assert "No step picks the test test_mean." in (await world.cli("ask", "fix it")).stdout


TASKS = "Files\n- [ ] Make q\n  check: test -f q\n- [ ] Make r\n  check: test -f r"


@pytest.mark.parametrize(
    ("verb", "text", "titles"),
    [
        ("say", "- [ ] Make q\n- [ ] Make s\n  check: test -f s", "qrs"),
        ("edit", TASKS.replace("[ ] Make r", "[x] Make r"), "q"),
        ("edit", f"{TASKS}\n- [ ] Make s", "qrs"),
        ("say", "- [ ] Make s", "qrs"),
    ],
)
async def test_a_list_is_the_plan_where_none_is_proposed_and_can_be_changed(
    world, verb, text, titles
):
    world.project()
    world.agent("fix", assistant="echo Fine")
    _, plan = await ask(world, TASKS)

    await world.cli(verb, plan["id"], text)

    steps = (await world.json("watch", plan["id"]))["steps"]
    assert ("".join(one["title"][-1] for one in steps), steps[0]["check"]) == (titles, "test -f q")


async def test_it_is_said_when_a_plan_was_asked_for_and_none_was_made(world):
    world.project()
    world.agent("fix", assistant="echo Which app?")

    assert "made no plan" in (await world.cli("run", "fix it", "--plan")).stdout


@pytest.mark.parametrize("assistant", ["echo Fine", proposing(), proposing(("Make r", "false"))])
async def test_a_step_whose_check_is_corrected_keeps_its_place(world, assistant):
    world.project()
    world.agent("fix", assistant=assistant)
    _, plan = await ask(world, TASKS)

    await world.cli("say", plan["id"], "- [ ] Make q\n  check: test -s q")

    steps = (await world.json("watch", plan["id"]))["steps"]
    assert [one["check"] for one in steps] == ["test -s q", "test -f r"]


@pytest.mark.parametrize("option", ["", " --max-cost 2"])
async def test_a_step_that_a_reply_ticks_is_not_brought_back_by_that_revision(world, option):
    world.project()
    world.agent("fix", assistant=proposing(STEP, ("Count", "false")))
    _, plan = await ask(world, "fix it")

    await world.cli("say", plan["id"], f"- [x] Count{option}")

    assert "“Count” is gone" in (await world.cli("watch", plan["id"])).stdout


async def test_a_limit_inside_the_quotes_of_a_goal_is_refused(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP))

    assert "sets no limit" in (await world.cli("ask", "fix it --max-cost 2")).stderr


async def test_a_typed_goals_tasks_are_steps_though_none_has_a_check(world):
    world.project()
    world.agent("fix; claim done")

    ran = await world.cli("run", "Go\n- [ ] Fix\n- [ ] Log", "--check", CHECK, "--json")

    loop = json.loads(ran.stdout)
    assert ([one["title"] for one in loop["steps"]], loop["reviewed"]) == (["Fix", "Log"], True)


async def test_front_matter_below_a_heading_is_refused(world):
    world.project()
    world.agent("fix")
    (file := world.traces / "fix.md").write_text("# Fix\n---\nmax-cost: 1\n---\nDo it.\n")

    assert "at the very top" in (await world.cli("start", "--file", str(file))).stderr


@pytest.mark.parametrize(
    ("verb", "text", "writes_again"),
    [
        ("edit", "Go\n- [x] Two", False),
        ("say", "- [x] Two", False),
        ("say", "- [x] Two", True),
        ("say", "not two --max-ticks 3", False),
    ],
)
async def test_a_revision_keeps_the_tests_of_just_the_steps_that_stay(
    world, verb, text, writes_again
):
    world.project()
    one, two = ("One", "sh test_a.sh"), ("Two", "sh test_b.sh")
    first = f"echo false | tee test_a.sh > test_b.sh\n{proposing(one, two)}"
    world.agent("fix", assistant=first)
    _, plan = await ask(world, "do both")
    world.agent("fix", assistant=first if writes_again else proposing(one))

    await world.cli(verb, plan["id"], text)

    assert (await world.json("watch", plan["id"]))["acceptance_tests"] == ["test_a.sh"]


async def test_a_dropped_task_leaves_the_goal(world):
    world.project()
    world.agent("fix", assistant="echo Fine")
    _, plan = await ask(world, f"{TASKS}\n\nBe brief.")

    await world.cli("say", plan["id"], "- [x] Make q")

    goal = (await world.json("watch", plan["id"]))["goal"]
    assert goal == "Files\n- [ ] Make r\n  check: test -f r\n\nBe brief."


@pytest.mark.parametrize(
    ("reply", "told"), [("- [x] Fix", "The steps are: “Fix the app”"), ("Yes!", "starts it")]
)
async def test_a_reply_that_would_change_nothing_is_refused_at_no_cost(world, reply, told):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")

    result = await world.cli("say", plan["id"], reply)

    assert told in result.stderr
    assert world.engine.find(plan["id"]).needs_a_person


async def test_a_plan_warns_of_a_final_check_that_cannot_run_and_says_when_it_is_gone(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")
    await world.cli("edit", plan["id"], "--check", "sh tset.sh")
    assert "sh tset.sh  ⚠️ cannot run" in (await world.cli("watch", plan["id"])).stdout

    await world.cli("edit", plan["id"], "--check", "none")

    assert "“sh tset.sh” need no longer pass" in (await world.cli("watch", plan["id"])).stdout


async def test_a_limit_of_the_assistants_that_is_overruled_is_offered(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP, max_cost=2))
    _, plan = await ask(world, "fix it", "--max-cost", "4")

    await world.cli("say", plan["id"], "keep it to two dollars")

    plan = await world.json("watch", plan["id"])
    assert (plan["max_cost_usd"], "reply `--max-cost 2`" in plan["answer"]) == (4, True)
    await world.cli("say", plan["id"], "--max-cost 2")
    assert (await world.json("watch", plan["id"]))["max_cost_usd"] == 2


async def test_one_edit_may_follow_another_with_no_server(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")

    await world.cli("edit", plan["id"], "--max-cost", "2")
    await world.cli("edit", plan["id"], "--max-ticks", "3")

    plan = await world.json("watch", plan["id"])
    assert (plan["max_cost_usd"], plan["max_ticks"]) == (2, 3)


async def test_an_edited_goal_stands_where_the_assistant_only_repeats_its_own(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP, goal="Add trunc"))
    _, plan = await ask(world, "fix it")
    await world.cli("edit", plan["id"], "Add trunc only")

    await world.cli("say", plan["id"], "and be brief")

    assert (await world.json("watch", plan["id"]))["goal"] == "Add trunc only"


async def test_a_ticked_task_alone_does_not_replace_the_goal(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP))
    _, plan = await ask(world, "fix it")

    assert "whole goal" in (await world.cli("edit", plan["id"], "- [x] Fix the app")).stderr


async def test_a_plan_says_that_pytest_is_what_is_missing(world):
    world.project()
    world.agent("fix", assistant=proposing(("Test", "python -S -I -m pytest -q")))

    _, plan = await ask(world, "fix it")

    assert "No module named pytest" in plan["steps"][0]["remark"]


async def test_a_step_from_a_reply_is_added_though_the_assistant_fails(world):
    world.project()
    world.agent("fix", assistant=f"[ $RUN = 1 ] || exit 1\n{proposing(STEP)}")
    _, plan = await ask(world, "fix it")

    await world.cli("say", plan["id"], "- [ ] Docs\n  check: test -f docs")

    plan = await world.json("watch", plan["id"])
    assert [one["title"] for one in plan["steps"]] == ["Fix the app", "Docs"]
    assert "gave no answer" in plan["answer"]


async def test_a_removed_step_that_the_assistant_brings_back_is_pointed_out(world):
    world.project()
    world.agent("fix", assistant=proposing(STEP, ("Count", "false")))
    _, plan = await ask(world, "fix it")
    await world.cli("say", plan["id"], "- [x] Count")
    await world.cli("watch", plan["id"])

    await world.cli("say", plan["id"], "be brief")

    assert "which you had removed, is back" in (await world.cli("watch", plan["id"])).stdout


async def test_dropping_the_last_step_does_not_bring_back_the_first_list(world):
    world.project()
    world.agent("fix", assistant="echo Fine")
    plan = await world.json("run", TASKS, "--plan")

    await world.cli("say", plan["id"], "- [x] Make q\n- [x] Make r")

    assert (await world.json("watch", plan["id"]))["steps"] == []
