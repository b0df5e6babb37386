"""The same measures on a user's own frames: a series of shifts, and pairs of speckle and object."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from ...acquisition.files import FrameSequence
from ...pipeline.batch import open_results_folder
from ...rig import HoloflowError
from ...training.learning import choose_device
from . import figures
from .correlation import CorrelationCurve, pearson
from .learning import ReconstructionTask
from .objects import binned, digest, read_objects, read_pictures
from .presets import Learning
from .results import ShowProgress, cached_figure, cached_table, unwatched

SERIES_FORMAT, PAIRS_FORMAT = "holoflow-diffuser-series-1", "holoflow-diffuser-pairs-1"
FEWEST_SHIFTS = 3


def measure_curve(series: Path, shifts_um: float | Sequence[float] | np.ndarray) -> CorrelationCurve:
    """Correlate each frame with the first. `shifts_um` is where the diffuser was for each, or its even step."""
    with ExitStack() as opened:
        film = FrameSequence(series, opened)
        if len(film) < FEWEST_SHIFTS:
            raise HoloflowError(f"A curve needs at least {FEWEST_SHIFTS} frames, and {series} holds {len(film)}")
        # A step counts by frame number, so that a lost frame does not move the later ones.
        places_um = np.asarray(shifts_um, float) * (1 if np.ndim(shifts_um) else np.asarray(film.numbers))
        if len(places_um) != len(film):
            raise HoloflowError(f"{series} holds {len(film)} frames, but {len(places_um)} shifts are given")
        shift_um = abs(places_um - places_um[0])
        if not (np.isfinite(shift_um).all() and (np.diff(shift_um) > 0).all()):
            raise HoloflowError("Each shift must be further from the first than the one before")
        first, correlation = film[0].pixels.astype(float), []
        for frame in film:
            if frame.pixels.min() == frame.pixels.max() or frame.pixels.shape != first.shape:
                raise HoloflowError(f"Frame {frame.number} of {series} is blank, or differs in size from the first")
            correlation.append(pearson(frame.pixels.astype(float), first))
    return CorrelationCurve(shift_um, np.array(correlation))


def read_shifts_um(path: Path) -> np.ndarray:
    """Read the column `shift_um` of a CSV table."""
    try:
        return pd.read_csv(path)["shift_um"].to_numpy(float)
    except OSError as error:
        raise HoloflowError(f"Cannot read {path}: {error.strerror}") from None
    except (KeyError, ValueError):
        raise HoloflowError(f"{path} must be a CSV table with a column of numbers headed shift_um") from None


def report_curve(folder: Path, curve: CorrelationCurve) -> dict[str, pd.DataFrame]:
    """Write a measured curve's tables and figure, and return its summary by name."""
    with open_results_folder(
        folder, {"format": SERIES_FORMAT, "curve": digest(np.stack([curve.shift_um, curve.correlation]))}
    ):
        cached_table(folder / "correlation.csv", lambda: pd.DataFrame(vars(curve)))
        cached_figure(folder / "correlation.png", lambda: figures.recorded_correlation(curve))
        summary = {"width_um": curve.width_um, "plateau": curve.plateau}
        return {"speckle": cached_table(folder / "speckle.csv", lambda: pd.DataFrame([summary]))}


def study_pairs(
    folder: Path,
    learning: Learning,
    objects: Path,
    regions: Sequence[Path],
    unseen: Sequence[Path] = (),
    device: str = "auto",
    watch: ShowProgress = unwatched,
) -> dict[str, pd.DataFrame]:
    """Train on the speckles of `regions`, and score on those and on `unseen`. Each has a frame for each object."""
    sources = [*regions, *unseen]
    if len({source.resolve() for source in sources}) < len(sources):
        raise HoloflowError("The same speckles are given twice: each region needs its own")
    pictures = read_objects(objects, learning.pixels)
    task, stacks = ReconstructionTask(pictures, learning, choose_device(device)), []
    for source in sources:
        frames = watch(read_pictures(source), f"Reading {source}", len(pictures))
        stacks.append(np.stack([binned(frame, learning.pixels) for frame in frames]))
        if len(stacks[-1]) != len(pictures):
            raise HoloflowError(f"{source} holds {len(stacks[-1])} speckles, but {objects} {len(pictures)} objects")

    settings = {"format": PAIRS_FORMAT, "learning": learning.model_dump(), "regions": len(regions)}
    with open_results_folder(folder, settings | {"objects": digest(pictures), "speckles": list(map(digest, stacks))}):
        speckles = list(map(task.recorded, stacks))
        part, shown = task.learn(speckles[: len(regions)], speckles, folder / "parts" / "network", watch)
        labels = pd.DataFrame({"speckles": map(str, sources), "trained_on": [each in regions for each in sources]})
        scores = cached_table(folder / "scores.csv", lambda: labels.join(part))
        cached_figure(folder / "scores.png", lambda: figures.recorded_scores(scores))
        examples = {str(source): {"": each} for source, each in zip(sources, shown, strict=True)}
        cached_figure(folder / "examples.png", lambda: figures.examples(examples))
        return {"scores": scores}
