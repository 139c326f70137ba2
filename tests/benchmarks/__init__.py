"""Measures Treadle against its targets: `uv run python -m tests.benchmarks --help`."""
