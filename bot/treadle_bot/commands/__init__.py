"""One grammar and one set of commands, for every front end."""
