"""From Slack to the engine: commands, replies, clicks and forms."""
