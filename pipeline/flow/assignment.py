"""The one-to-one choice of links with the most evidence: a maximum-weight matching, by augmenting paths."""

from typing import NamedTuple, Self

import numpy as np

from .kernels import compiled

LEAST_GAIN = 1e-9  # keeps a search from circling on rounding errors


class Pairs(NamedTuple):
    """Links between predictions and detections, as (n,) arrays of their rows, in the order of the predictions."""

    prediction: np.ndarray
    detection: np.ndarray
    evidence: np.ndarray  # log odds against the detection being another particle

    def take(self, rows: np.ndarray) -> Self:
        """Return the pairs in these rows."""
        return self._make(column.take(rows) for column in self)


NO_PAIRS = Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))


def assign(pairs: Pairs) -> Pairs:
    """Return the one-to-one choice of pairs with the most evidence in all."""
    if not len(pairs.evidence):
        return pairs
    starts = np.append(0, np.bincount(pairs.prediction).cumsum())
    chosen = np.full(len(starts) - 1, -1)
    _choose(starts, *pairs, np.full((3, pairs.detection.max() + 1), -1), np.zeros(pairs.detection.max() + 1), chosen)
    return pairs.take(chosen[chosen >= 0])


@compiled
def _choose(
    starts: np.ndarray,
    prediction: np.ndarray,
    detection: np.ndarray,
    evidence: np.ndarray,
    work: np.ndarray,
    gain: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Set `chosen` to each prediction's pair. Those of prediction p are the rows from `starts[p]` to `starts[p + 1]`.

    The predictions join in turn. Each takes a detection, whose holder takes another, and so on along the chain that
    gains most. The choice was the best one before, so a chain can only lose as it goes on, and the search is short.
    """
    held_by, reached_by, reached_from = work[0], work[1], work[2]  # two pairs and a prediction, for each detection
    for newcomer in range(len(chosen)):
        most, end = 0.0, -1
        displaced, at = [newcomer], 0
        while at < len(displaced):
            mover, at = displaced[at], at + 1
            own = chosen[mover]
            so_far = 0.0 if mover == newcomer else gain[detection[own]] - evidence[own]
            for pair in range(starts[mover], starts[mover + 1]):
                target, total = detection[pair], so_far + evidence[pair]
                if total <= most or (reached_from[target] == newcomer and total <= gain[target] + LEAST_GAIN):
                    continue
                gain[target], reached_by[target], reached_from[target] = total, pair, newcomer
                if held_by[target] >= 0:
                    displaced.append(int(prediction[held_by[target]]))
                    total -= evidence[held_by[target]]
                if total > most:
                    most, end = total, target
        if end >= 0 and held_by[end] >= 0:
            chosen[prediction[held_by[end]]] = -1
        while end >= 0:
            pair = held_by[end] = reached_by[end]
            given_up, chosen[prediction[pair]] = chosen[prediction[pair]], pair
            end = detection[given_up] if given_up >= 0 else -1
