"""Comparisons with other tools. The parity tests use the same peers and weights."""
