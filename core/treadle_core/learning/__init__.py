"""What a project has learned, and how that changes. No I/O and no clock."""
