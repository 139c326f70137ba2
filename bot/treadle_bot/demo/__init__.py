"""Stand-ins for Slack and the model, and the demo that runs on them."""
