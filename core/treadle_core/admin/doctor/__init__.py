"""Finds what would keep loops from running. It spends nothing, and leaves nothing behind."""
