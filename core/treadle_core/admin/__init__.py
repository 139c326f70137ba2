"""`init`, `doctor`, `prune`, `backup` and `migrate`."""
