"""The rules: what a loop is, what can happen to it, and what follows. No I/O and no clock."""
