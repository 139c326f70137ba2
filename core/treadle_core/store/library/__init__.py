"""Each project's memories and lessons."""
