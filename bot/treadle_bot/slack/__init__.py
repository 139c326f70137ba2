"""The Bolt app: commands and clicks in, cards and posts out."""
