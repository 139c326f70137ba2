"""The only truth: loops, their events, and what their conversations are still owed."""
