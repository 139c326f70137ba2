"""Starts the `treadle` command."""

import gc
import os


def start() -> None:
    # Imports make no garbage, and looking for it would take a fifth of a quick command's time.
    gc.disable()
    # Or pydantic reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    from .main import main

    main()
