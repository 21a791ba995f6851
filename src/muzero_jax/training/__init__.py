"""The learner, the loop and the run folder."""
