"""A proxy to the model for one run of an agent, which holds the real key and meters replies."""
