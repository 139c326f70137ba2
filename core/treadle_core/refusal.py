class Refused(Exception):
    """A request that Treadle will not carry out. The text names the cause and the fix."""
