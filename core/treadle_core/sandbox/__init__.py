"""Runs programs that are not trusted: what they may touch, and making sure that they end."""
