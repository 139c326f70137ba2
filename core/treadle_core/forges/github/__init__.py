"""GitHub: pull requests, their checks and comments, and issues."""
