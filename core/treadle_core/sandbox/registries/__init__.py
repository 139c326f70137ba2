"""The package registries that this machine uses, and the settings that lead a sandbox to them."""
