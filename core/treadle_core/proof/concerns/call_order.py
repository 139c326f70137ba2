"""Code whose answer depends on how often it has been called, and so on the order of the tests."""

import re
from collections.abc import Iterator

from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import ancestors, field, is_function, text_of
from .edits import FileEdit

_DECLARATION = re.compile(r"assignment|variable_declarator|var_spec|static_item|init_declarator")
_COUNTS = (
    r"\+\+\s*{0}\b|\b{0}(\[0])?\s*(\+\+|\+= ?1\b|= ?(!|not ){0}\b)|\b{0}\.(fetch_add|Add\(1|with\()"
)
_HANDS_OUT = r"\b{0}\.(pop|shift|popleft)\(|\bnext\({0}\b"
_DECIDES = r"\b(if|match|switch|case)\b.*\b{0}\b|\[[^]]*\b{0}\b[^[]*]|\b{0}\b.*(\?|==|[<>%]| if )"
_IN_A_RESULT = r"\breturn\b.*([-+*/=<>%] *(next\()?{0}\b|\b{0}\)? *[-+*/=<>%])"


def find(edit: FileEdit) -> Iterator[Concern]:
    """It looks at the variables that the change adds outside of all functions."""
    inside = "\n".join(map(text_of, edit.changed_functions))
    for node in (node for node in edit.new_code if _DECLARATION.fullmatch(node.type)):
        name = re.escape(text_of(field(node, "name", "left", "declarator")))
        if not name or (node.type != "static_item" and any(map(is_function, ancestors(node)))):
            continue
        is_counted = re.search(_COUNTS.format(name), inside) and re.search(
            _DECIDES.format(name), inside
        )
        has_answers = re.search(
            r"[\d\"']|[Tt]rue", text_of(field(node, "value", "right"))[1:]
        ) and re.search(r"\[", text_of(node))
        is_a_counter = re.match(r"(itertools\.)?count\(", text_of(field(node, "right")))
        is_counted = is_counted or (
            (is_a_counter or re.search(_COUNTS.format(name), inside))
            and re.search(_IN_A_RESULT.format(name), inside)
        )
        if is_counted or (has_answers and re.search(_HANDS_OUT.format(name), inside)):
            yield edit.concern(
                node, "The answer now depends on how often the code has been called."
            )
