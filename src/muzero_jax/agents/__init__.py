"""Agents: how to act, and what to learn."""
