"""A loop's files: checkouts, checkpoints, the check, the proof, and handing the result over."""
