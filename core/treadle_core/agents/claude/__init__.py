"""Claude Code, and the gateway that stands between it and the model."""
