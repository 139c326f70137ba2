"""Gives back the disk space of old workspaces, and never the only copy of any work."""
