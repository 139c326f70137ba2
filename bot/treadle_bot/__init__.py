"""Front ends. They translate for the engine and decide nothing."""
