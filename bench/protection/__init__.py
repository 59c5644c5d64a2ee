"""Measures what recovery costs and what it covers. docs/performance.md has the method."""
