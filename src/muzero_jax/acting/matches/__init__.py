"""Matches between agents and other players, and their ratings."""
