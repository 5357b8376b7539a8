"""From column scores to class scores."""

from polytomy.decoding.dag import walk_dag
from polytomy.decoding.decoder import AUTO_LOSS, METHODS, Decoder, decode
from polytomy.decoding.lazy import lazy_vote
from polytomy.decoding.losses import LOSSES

__all__ = ["AUTO_LOSS", "LOSSES", "METHODS", "Decoder", "decode", "lazy_vote", "walk_dag"]
