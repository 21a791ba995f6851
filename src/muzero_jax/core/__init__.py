"""Records, protocols and the arithmetic of targets."""
