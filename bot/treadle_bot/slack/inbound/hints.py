"""What the author of a reply or an edit is told in private, and offered."""

from collections.abc import Sequence
from dataclasses import replace

from treadle_bot.commands import phrases
from treadle_bot.commands.grammar import split_verb
from treadle_bot.commands.plan_replies import limits_in, remark_on_a_check, what_it_cannot_change
from treadle_bot.views.buttons import decisions, resume_buttons, stop_button
from treadle_bot.views.parts import Button, View, sentence
from treadle_core.features.assistant.state import (
    AssistantState,
    AwaitingAgreement,
    hears_every_reply,
)
from treadle_core.loop.mailbox import message_from
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Question
from treadle_core.text import one_line
from .user_message import UserMessage

_MOST_CHOICES = 10


def needs_a_mention(post: UserMessage, loop: Loop) -> View:
    text = "In this thread, Treadle reads only replies that mention it."
    if loop.has_ended and (loop.traits.is_proposed or phrases.QUESTION.match(post.text)):
        return sentence(text, Button("Ask the assistant", "ask", reply=post.ts))
    if phrases.STOP.fullmatch(post.text) and not loop.has_ended:
        return sentence(f"{text} Stop loop `{loop.id}`?", stop_button(loop))
    return sentence(text, Button("Pass that reply on", f"say {loop.id}", reply=post.ts))


def plan_still_waits(loop: Loop) -> View:
    start, _, cancel = decisions(loop)
    return sentence("The plan still waits. Press Start or Cancel to settle it.", start, cancel)


def before_another_start(plan: Loop) -> View:
    """Words such as "start coding" most likely mean the plan."""
    start, _, cancel = decisions(plan)
    other = "For another loop, send that outside this thread, or with an option."
    return sentence(f"The plan still waits, and nothing was started. {other}", start, cancel)


def after_steering(post: UserMessage, loop: Loop) -> View | None:
    """For a reply that may be meant for Treadle, and not for its agent."""
    if phrases.STOP.fullmatch(post.text):
        told = "That is passed on as a message, and stops nothing. Stop the loop now?"
        return sentence(told, stop_button(loop))
    may_want_an_answer = post.mentions_bot or loop.phase == "paused"
    if may_want_an_answer and post.text.endswith("?") and not loop.traits.is_proposed:
        told = "The agent will read that as it works, but does not answer here."
        return sentence(told, Button("Ask the assistant", "ask", reply=post.ts))
    return None


def offer_to_resume(post: UserMessage, loop: Loop, *, is_the_first: bool) -> View:
    offers, text = resume_buttons(loop), "Resume it with that reply?"
    text += " Each earlier one that got this offer goes along too." * (not is_the_first)
    if limits := limits_in(post.text):
        offers = (Button(limits, f"resume {loop.id} {limits}", "primary", loop.turn),)
    elif not offers:
        text = "It cannot be resumed as it is."
    elif "--max-cost" in offers[0].command:
        mention = "@Treadle " * (not hears_every_reply(loop))
        text += f" To set another total budget, reply `{mention}resume --max-cost 8`."
    offers = tuple(
        one if one.label == "Resume" else replace(one, label=f"Resume with {one.label}")
        for one in offers
    )
    text = f"Loop `{loop.id}` has ended. {text} {remark_on_a_check(post.text)}".strip()
    return sentence(text, *offers, Button("Ask the assistant instead", "ask", reply=post.ts))


def before_a_halt(loops: Sequence[Loop]) -> View:
    own = [
        replace(stop_button(one), label=f"Stop only {one.id}", style=None)
        for one in loops
        if not one.has_ended
    ]
    question = "`halt` interrupts every loop and routine, in all channels. Is that what you want?"
    return sentence(question, Button("Halt everything", "halt", "danger"), *own[:_MOST_CHOICES])


def which_loop(post: UserMessage, loops: Sequence[Loop], *, is_a_command: bool) -> View:
    verb, rest = split_verb(post.text) if is_a_command else ("say", "")
    buttons = [
        Button(
            f"{loop.id}: {one_line(loop.spec.goal, 40)}",
            f"{verb} {loop.id} {rest}".strip(),
            reply=None if is_a_command else post.ts,
        )
        for loop in loops[-_MOST_CHOICES:]
    ]
    return sentence("Several loops are live in this thread. Which one is that for?", *buttons)


def outside_the_thread(post: UserMessage, here: Sequence[Loop]) -> View | None:
    """In a DM, people answer in the main box. `here` are its live loops, oldest first."""
    plans = [loop for loop in here if loop.waits_for(AwaitingAgreement)]
    if asking := [loop for loop in here if loop.waits_for(Question)]:
        text = "An agent here waits for an answer to its question. Is that your answer?"
    elif plans and phrases.settles_a_plan(post.text):
        return plan_still_waits(plans[-1])
    elif plans and phrases.AFTERTHOUGHT.match(post.text):
        asking, text = plans, "A plan waits here. Is that a change to it?"
    else:
        return None
    answers = (
        Button(f"Yes, to {loop.id}", f"say {loop.id} {post.text}", "primary", loop.turn)
        for loop in asking[-_MOST_CHOICES:]
    )
    return sentence(text, *answers, Button("No, it is new", "ask", reply=post.ts))


def after_an_edit(post: UserMessage, loops: Sequence[Loop]) -> View | None:
    """An edit changes a reply that a loop holds. It repeats no command or refused message."""
    if begun := [loop for loop in loops if loop.origin.message == post.ts]:
        if all(loop.has_ended for loop in begun):
            return None
        where = "here" if post.thread else "in its thread"
        late = "Your edit was not applied, since Treadle had read that message as it was."
        return sentence(f"{late} Say {where} what has changed.")
    if holding := [loop for loop in loops if message_from(loop, post.source)]:
        remark = what_it_cannot_change(post.text, holding[-1])
        return sentence(remark) if remark else None
    return sentence("Treadle does not act on that edit. Send it as a new message.")


def after_a_deletion(post: UserMessage, before: Sequence[Loop]) -> View | None:
    for loop in (one for one in before if not one.has_ended):
        state, message = loop[AssistantState], message_from(loop, post.source)
        if loop.origin.message == post.ts and loop.waits_for(AwaitingAgreement):
            return sentence("The plan for that deleted message still waits.", decisions(loop)[-1])
        has_listed_steps = state.steps_of_replies.get(post.source)
        if message and message.number in state.taken_in and not has_listed_steps:
            why = "The plan was revised for that reply, and deleting it does not undo that."
            return sentence(f"{why} Press Edit, or reply with what to change.")
    return None
