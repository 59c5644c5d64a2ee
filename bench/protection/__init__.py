"""Measures what recovery costs and what it covers. bench/README.md has the method."""
