import re

_PHONE_DASH = re.compile(r"(?<!\S)[—–](?=\w)")
_TYPEWRITER = str.maketrans("“”„‘’\u00a0", '"""\'\' ')


def straighten(text: str) -> str:
    """Undo the curly quotes and fixed spaces that phones and editors put in."""
    return text.translate(_TYPEWRITER)


def as_in_a_shell(command: str) -> str:
    """Also undo the dash that a phone makes of an option's two hyphens."""
    return _PHONE_DASH.sub("--", straighten(command))
