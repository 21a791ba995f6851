"""Simulators that run on the host: envpool, Atari and Gymnasium."""
