"""Flax modules, used as pure functions."""
