"""A strict stand-in for Slack on loopback, with a web page."""
