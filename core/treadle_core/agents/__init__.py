"""The programs that do a tick's work, behind one small protocol."""
