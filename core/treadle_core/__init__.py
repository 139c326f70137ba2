"""The engine and its store. Nothing here knows about Slack."""
