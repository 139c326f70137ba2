"""Works out from a project's own files how to install it, and how to run its tests."""
