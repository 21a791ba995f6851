"""The ring of past steps."""
