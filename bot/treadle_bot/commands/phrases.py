"""Short replies whose meaning is plain with no model."""

import re

STOP = re.compile(
    r"(?i)((please|pls|ok(ay)?|no|just|can you|could you)\W+)*"
    r"(stop|cancel|abort|quit|kill|never ?mind)"
    r"(\W+(it|this|that|now|please|pls|working|running|everything|the (loop|run|work)))*\W*"
)
YES_OR_NO = re.compile(
    r"(?i)((y|yes|yep|no|ok(ay)?|sure|go( ahead| for it)?|do it|start( it)?|ship it|lgtm"
    r"|(looks|sounds) good|please|thanks|:\+1:|👍)(\W+|$)){1,4}"
)
THANKS = re.compile(
    r"(?i)(?>(thanks?( you)?|thx|ok(ay)?|great|nice|cool|got it|perfect|:[\w+-]+:|[^\w?])*)"
)
QUESTION = re.compile(
    r"(?i)(why|what|how|where|which|who|when|explain|did|does|is|are)\b|.*\?$", re.S
)
