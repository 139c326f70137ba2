"""What every loop has: its record, its states and the state machine. No I/O, and no clock."""
