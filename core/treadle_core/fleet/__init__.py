"""What routines and the fleet's watch are made of. No I/O and no clock."""
