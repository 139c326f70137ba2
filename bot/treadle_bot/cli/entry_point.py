"""Starts the `treadle` command."""

import gc


def start() -> None:
    # Imports make no garbage, and looking for it would take a fifth of a quick command's time.
    gc.disable()
    from .main import main

    main()
