"""The shared engine for linear learners: one pass over X serves many columns."""
