"""The tick process: a detached process that does one job of a loop and leaves a result."""
