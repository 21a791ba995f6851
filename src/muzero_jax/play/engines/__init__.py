"""An agent as a GTP, UCI or USI engine.

A GUI gives an engine only seconds to say who it is, so these modules import JAX only once they
need a position. `go_game.py` is the exception, and is imported late.
"""
