"""From the store to Slack: cards, posts and reactions."""
