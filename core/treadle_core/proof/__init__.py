"""Judges a commit on a fresh checkout: its check, and the protected paths that it changes."""
