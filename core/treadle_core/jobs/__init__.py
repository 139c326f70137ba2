"""What runs in a job process: preparing, a tick, the proof, handing over."""
