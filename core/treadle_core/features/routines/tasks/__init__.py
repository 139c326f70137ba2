"""Each kind of routine: how it finds work, and how it reports on it."""
