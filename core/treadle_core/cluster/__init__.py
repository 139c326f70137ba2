"""Several machines on one Postgres: workers, leases, and moving files between them."""
