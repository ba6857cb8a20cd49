"""Typed graph -> module. One file a pass."""
