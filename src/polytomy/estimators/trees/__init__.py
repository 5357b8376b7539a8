"""Label trees, which stand in for the columns of one-vs-rest.

To the rest of a fit, their engine takes a problem for each label and their models give a score for
each label. Inside, the columns are the tree's nodes, and the scores come from a beam search.
"""
