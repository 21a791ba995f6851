"""Playing: self-play, evaluation and matches."""
