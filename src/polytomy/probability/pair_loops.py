"""The compiled sweeps over every pair's log-odds, where one-vs-one spends its time."""

import numpy as np

from polytomy._compiled import compiled, fast_exp
from polytomy._types import Array


@compiled
def first_sweep(
    log_odds: Array,
    plus: Array,
    minus: Array,
    decays: Array,
    odds_against: Array,
    log_product: Array,
    divisors: Array,
    games: Array,
) -> None:
    """For each class, add up the odds against it and the logs of its chances of winning.

    `log_odds` and `decays`, which receives exp(-|log_odds|), are columns x rows; the results are
    classes x rows. A chance is exp(min(z, 0)) / (1 + decay), and its divisor is multiplied into
    `divisors`, to take one logarithm for many games.
    """
    for column in range(len(log_odds)):
        z, decay = log_odds[column], decays[column]
        for row in range(len(z)):
            decay[row] = fast_exp(-abs(z[row]))
        for side in range(2):
            label, sign = (plus[column], 1.0) if side == 0 else (minus[column], -1.0)
            against, logs, divisor = odds_against[label], log_product[label], divisors[label]
            for row in range(len(z)):
                lead = sign * z[row]
                against[row] += decay[row] if lead > 0 else 1 / decay[row]
                logs[row] += 0.0 if lead > 0 else lead
                divisor[row] *= 1 + decay[row]
            games[label] += 1
            if games[label] % 1000 == 0:  # before the product could overflow
                for row in range(len(z)):
                    logs[row], divisor[row] = logs[row] - np.log(divisor[row]), 1.0


@compiled
def second_sweep(
    log_odds: Array,
    plus: Array,
    minus: Array,
    decays: Array,
    p: Array,
    support: Array,
    defeats: Array,
    loses: Array,
) -> None:
    """For each class i, add up r_ij r_ji p_j and r_ji^2 over its opponents j."""
    for column in range(len(log_odds)):
        z, decay = log_odds[column], decays[column]
        for row in range(len(z)):
            likelier = 1 / (1 + decay[row])
            rarer = decay[row] * likelier
            loses[0, row] = rarer if z[row] > 0 else likelier
            loses[1, row] = likelier if z[row] > 0 else rarer
        for side in range(2):
            label = plus[column] if side == 0 else minus[column]
            other = minus[column] if side == 0 else plus[column]
            lose, win, opponent = loses[side], loses[1 - side], p[other]
            supported, defeated = support[label], defeats[label]
            for row in range(len(z)):
                supported[row] += lose[row] * win[row] * opponent[row]
                defeated[row] += lose[row] * lose[row]
