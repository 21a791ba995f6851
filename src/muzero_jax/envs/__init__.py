"""Games and pools of environments."""
