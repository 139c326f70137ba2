"""One archive from which an installation can go on, made while its loops run."""
