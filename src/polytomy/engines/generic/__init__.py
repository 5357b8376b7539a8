"""The engine for any learner: clone it for each column."""
