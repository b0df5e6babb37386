"""Which beads are stuck to a wall."""

import numpy as np

from .statistics import TINY, numbered

WINDOW_FRAMES = 128  # a bead may stick or come loose, so its track is judged in windows
LEAST_ROWS = 8  # a free bead seldom stays put for so long
JITTER_ROWS = 32  # enough to tell jitter from diffusion without trusting the stated errors
MOBILE_QUANTILE = 0.98  # the free beads set the standard, even where nearly all beads are stuck
APART = 0.05  # a stuck bead spreads by less than this share of what that standard gives in as many frames


def is_stuck(rows: np.ndarray, track: np.ndarray) -> np.ndarray:
    """Mark the rows, sorted by track, of beads that only jitter sideways while other beads move far more.

    Jitter spreads a bead by half a squared step however long it goes on, and diffusion by a sixth of one for each step.
    """
    if not len(rows):
        return np.zeros(0, bool)
    ordinal = rows["ordinal"] - rows["ordinal"].min()
    windows = max(1, round((ordinal.max() + 1) / WINDOW_FRAMES))
    window = numbered(track, ordinal * windows // (ordinal.max() + 1))
    count, joined = np.bincount(window), np.diff(window, prepend=-1) == 0

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(window, values) / count

    sideways_um = rows["xyz_um"][:, :2].T.copy()
    spread_um2 = sum(mean((each - mean(each)[window]) ** 2) for each in sideways_um)
    step_um2 = mean(joined * np.square(np.diff(sideways_um, prepend=0)).sum(0))
    growth = (spread_um2 - step_um2 / 2) / count
    standard = np.quantile(growth, MOBILE_QUANTILE, weights=count, method="inverted_cdf")
    stands_apart = (spread_um2 <= APART * count * standard) & (standard > 0) & (count >= LEAST_ROWS)
    jitter_ratio = spread_um2 / (step_um2 + TINY)
    jitters = jitter_ratio <= 0.7 + 3 / count
    if (stands_apart & jitters).any():
        # Of beads that diffuse very slowly, some seem still by chance, but most with such small steps do not.
        alike = stands_apart & (step_um2 <= 2 * np.median(step_um2[stands_apart & jitters]))
        stands_apart &= np.mean(jitters[alike]) >= 0.5
    precise = spread_um2 <= 4 * mean(rows["variance"][:, 0] + rows["variance"][:, 1])
    z_um = rows["xyz_um"][:, 2]
    z_step_um2 = mean(joined * np.diff(z_um, prepend=0) ** 2)
    sinks = mean((z_um - mean(z_um)[window]) ** 2) > 4 * z_step_um2 + 9 * mean(rows["variance"][:, 2])
    stuck = stands_apart & jitters & ~sinks & (precise | (count >= JITTER_ROWS))

    # The end of a track may reach into another window by too little to be judged there.
    was_stuck = np.bincount(track, stuck[window] | rows["stuck"]) > 0
    return stuck[window] | (was_stuck[track] & (count < JITTER_ROWS)[window] & (jitters | (count < LEAST_ROWS))[window])
