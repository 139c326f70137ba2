"""Commands, clicks and events: what Slack sends to the app."""
