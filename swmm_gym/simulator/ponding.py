"""When water that rises in a pond is new flooding. Both simulators go by this.

Only what rises above a pond's high-water mark counts, or one that ripples would flood the same
water again and again.
"""


def lowered_mark(mark: float, peak: float, held: float, renewed: float) -> float:
    """Return the mark of a pond that `held` this much, `renewed` water after its last `peak`.

    Once it is half empty the mark follows it down, but no faster than water enters or leaves the
    network: until then, what comes back may be the same water.
    """
    return min(mark, max(peak - renewed, held)) if held < peak / 2 else mark
