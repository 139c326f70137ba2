"""The agent programs that Treadle knows, and what each needs to work in the sandbox."""
