"""Looking after an installation: setting it up, examining it, pruning it, backing it up."""
