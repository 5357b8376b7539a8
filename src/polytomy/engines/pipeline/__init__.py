"""Pipelines as the learner: the leading steps are fitted once, for all the columns."""
