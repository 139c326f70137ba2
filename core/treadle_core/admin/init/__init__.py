"""Changes to `.env` and `config.toml` that leave the rest of each file as it was."""
