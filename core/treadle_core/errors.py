"""The errors that are told to an operator in plain words."""


class Refused(Exception):
    """A request that Treadle will not carry out. The text names the cause and the fix."""

    def __init__(self, text: str, *, about: str | None = None) -> None:
        super().__init__(text)
        # The option at fault, so that a form can show the text beside its field.
        self.about = about


class StoreUnavailable(Refused):
    """The same request may work later."""
