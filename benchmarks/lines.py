"""One line of the table of features: ours, a baseline, and their ratio."""

import time

from run import seconds


def line(what, ours, baseline, theirs):
    ratio = theirs / ours
    print(f"| {what} | {ours:.3g} | {baseline} | {theirs:.3g} | **{ratio:.1f}** |", flush=True)


def race(what, ours, baseline, theirs):
    time.sleep(0.3)  # BLAS's threads spin for a while after the last line's baseline
    line(what, seconds(ours, 0.3, long=10)[0], baseline, seconds(theirs, 0.3)[0])
