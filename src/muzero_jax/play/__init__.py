"""Playing against a trained agent: as an engine, in a terminal, or on a page."""
