"""From column scores to class scores."""

# ruff: noqa: F401
from polytomy.decoding.dag import walk_dag
from polytomy.decoding.decoder import AUTO_LOSS, METHODS, Decoder, decode
from polytomy.decoding.lazy import lazy_vote
from polytomy.decoding.losses import LOSSES
from polytomy.decoding.selection import above, top_k, with_at_least

__all__ = ["decode", "lazy_vote", "walk_dag"]
