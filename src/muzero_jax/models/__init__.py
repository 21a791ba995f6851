"""What the search plans with."""
