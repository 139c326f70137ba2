"""What a message may hold, and how it reads."""
