"""Move notation."""
