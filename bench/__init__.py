"""Benchmarks of knncore beside other exact libraries. See ``python -m bench --help``."""
