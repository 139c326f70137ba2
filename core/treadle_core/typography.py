_TYPEWRITER = str.maketrans("“”„‘’\u00a0", '"""\'\' ')


def straighten(text: str) -> str:
    """Undo the curly quotes and fixed spaces that phones and editors put in."""
    return text.translate(_TYPEWRITER)
