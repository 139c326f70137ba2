"""Carries a proved change to its remote, and reads what becomes of its pull request."""
