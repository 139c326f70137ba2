"""What people are shown, as plain data. Slack and the terminal each draw it their own way."""
