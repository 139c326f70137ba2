"""Loops that start by themselves, and the watch that is kept over all loops."""
