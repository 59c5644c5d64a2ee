"""Measures every figure of the manual, and writes its tables. bench/README.md has the method."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
