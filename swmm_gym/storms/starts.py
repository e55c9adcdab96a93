"""Random starts on a model's own rain, divided between the train and test splits."""

import numpy as np

from swmm_gym.config.schema import Split

_PARTS = 5  # the period is cut into blocks, and the second of every five is for testing
_FEWEST = 3  # starts in a split
_EPISODES_IN_A_BLOCK = 2  # so that a block offers many starts


def split_starts(period: int, episode: int, grid: int) -> tuple[dict[Split, np.ndarray], bool]:
    """Return each split's starts, and whether its episodes keep clear of the other's.

    All are in seconds: the model's period, an episode's length, and the spacing of the starts.
    """
    starts = np.arange(0, max(period - episode, 0) + 1, grid)
    cycles = max(period // (_PARTS * _EPISODES_IN_A_BLOCK * episode), 1)
    block = period / cycles / _PARTS
    first, last = starts // block, (starts + episode - 1) // block
    tests_before = (first + _PARTS - 2) // _PARTS
    tests_until_the_end = (last + _PARTS - 1) // _PARTS
    train = starts[tests_before == tests_until_the_end]
    test = starts[(first == last) & (first % _PARTS == 1)]
    if min(len(train), len(test)) >= _FEWEST:
        return {"train": train, "test": test}, True
    return alternate(starts), False


def alternate(starts: np.ndarray) -> dict[Split, np.ndarray]:
    """Give every fifth start to the test split, for episodes that overlap wherever they begin."""
    is_test = np.arange(len(starts)) % _PARTS == 1
    return {"train": starts[~is_test], "test": starts[is_test]}
