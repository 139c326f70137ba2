"""Gets each test's result from whichever runner a check starts."""
