"""Runs loops on several machines that share a Postgres database, and nothing else."""
