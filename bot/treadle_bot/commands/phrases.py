"""Short replies whose meaning is plain with no model."""

import re

STOP = re.compile(
    r"(?i)((please|pls|ok(ay)?|no|oh|oops|hey|wait|hold on|just|can you|could you)\W+)*"
    r"(stop|cancel|abort|quit|kill|never ?mind)"
    r"(\W+(it|this|that|now|please|pls|working|running|everything|the (loop|run|work)))*\W*"
)
_NO_GOAL = r"start(\W+(it|this|that|the|plan|work(ing)?|on|now|then|please|thanks))+"
START_IT = re.compile(rf"(?i){_NO_GOAL}\W*")
YES_OR_NO = re.compile(
    rf"(?i)((y|yes|yep|no|ok(ay)?|sure|go( ahead| for it)?|do it|{_NO_GOAL}|start|ship it|lgtm"
    r"|(looks|sounds) good|please|thanks|:\+1:|👍)(\W+|$)){1,4}"
)
THANKS = re.compile(
    r"(?i)(?>(thanks?( you)?|thx|ok(ay)?|great|nice|cool|got it|perfect|:[\w+-]+:|[^\w?])*)"
)
QUESTION = re.compile(
    r"(?i)(why|what|how|where|which|who|when|explain|did|does|is|are)\b|.*\?$", re.S
)
GO_ON = re.compile(
    r"(?i)((please|pls|ok(ay)?|yes|just|can you|could you)\W+)*"
    r"(carry on|continue|keep going|go on|resume|try again)(\W+(it|this|now|please|pls))*\W*"
)
AFTERTHOUGHT = re.compile(r"(?i)(actually|also|and|but|no|oh|oops|sorry|wait|instead|make it)\b")


def settles_a_plan(text: str) -> bool:
    return bool(STOP.fullmatch(text) or YES_OR_NO.fullmatch(text))
