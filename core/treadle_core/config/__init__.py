"""Treadle's home folder, its `config.toml`, and the environment."""
