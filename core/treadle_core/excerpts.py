"""Ways to shorten text that show where it was cut."""


def head(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[-(limit - 1) :]


def one_line(text: str, limit: int) -> str:
    return head(" ".join(text.split()), limit)
