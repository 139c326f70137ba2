"""Reads what reviewers and critics answer, and holds it against the change."""
