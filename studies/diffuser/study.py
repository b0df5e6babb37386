"""The published simulations, the distance series and the localiser behind a diffuser, as one job."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...pipeline.batch import open_results_folder
from ...rig import PUBLISHED_RIG
from ...training.learning import choose_device
from . import figures
from .behind_diffuser import DiffusedRig, pool_frames
from .correlation import CorrelationCurve, predict_curve, shifts_for, simulate_curves
from .ground_glass import measure_ballistic
from .learning import ReconstructionTask
from .objects import digest, read_objects
from .path import OpticalPath
from .presets import DiffuserSetup, Preset
from .results import ShowProgress, cached_figure, cached_table, unwatched

FORMAT = "holoflow-diffuser-study-1"
WIDEST_OBJECT = 28  # MNIST's; a transmission matrix grows with the square of this
REGION_STEP = 0.25  # of the iris, backwards, so that only the first region is among those tested
PLATE_SAMPLES, PLATE_PITCH = 3000, 5 / 36  # the published plate, on which η is measured; in correlation lengths


@dataclass(frozen=True)
class StudyCase:
    """One diffuser and camera distance, and how many regions of it a network learns from."""

    ballistic: float
    camera_distance_um: float
    regions: int = 1

    @property
    def name(self) -> str:
        """The case's conditions, written so that they can name a file."""
        return f"eta-{self.ballistic:g}_camera-{self.camera_distance_um / 1000:g}mm_regions-{self.regions}"

    def path(self, setup: DiffuserSetup, view_um: float, pixels: int) -> OpticalPath:
        """Return the optical path of this case."""
        layout = setup.layout.model_copy(update={"camera_distance_um": self.camera_distance_um})
        return OpticalPath(layout, setup.glass.diffuser(self.ballistic, layout.wavelength_um), view_um, pixels)


def run_study(
    folder: Path,
    preset: Preset,
    setup: DiffuserSetup,
    objects: Path | None = None,
    device: str = "auto",
    watch: ShowProgress = unwatched,
) -> dict[str, pd.DataFrame]:
    """Fill `folder` with tables and figures, or go on filling it. Return its summary tables by name."""
    least, distance_um = min(setup.ballistic_shares), setup.layout.camera_distance_um
    by_share = [StudyCase(share, distance_um) for share in setup.ballistic_shares]
    by_distance = [StudyCase(setup.distance_share, um) for um in setup.distances_um]
    curves = _once([*by_share, *(StudyCase(least, um) for um in setup.distances_um), *by_distance])
    networks = _once([*by_share, StudyCase(least, distance_um, setup.regions), *by_distance])

    # All that can be refused is made before the folder is.
    paths = {case: case.path(setup, setup.layout.sensor_um, preset.curve_pixels) for case in curves}
    for path in paths.values():
        path.require_samplable()
    diffusers = {
        share: setup.glass.diffuser(share, PUBLISHED_RIG.optics.wavelength_um) for share in setup.localiser_shares
    }
    pictures = read_objects(objects, WIDEST_OBJECT)
    task = ReconstructionTask(pictures, preset.learning, choose_device(device))

    settings = {
        "format": FORMAT,
        "objects": digest(pictures),
        "preset": preset.model_dump(),
        "setup": setup.model_dump(),
    }
    with open_results_folder(folder, settings):
        summaries = {"speckle": _study_speckle(folder, setup, paths, watch)}
        summaries["generalisation"] = _study_learning(folder, task, setup, networks, watch)
        if diffusers:
            rig, parts = DiffusedRig(PUBLISHED_RIG, preset.holograms, distance_um, device), []
            for share, diffuser in watch(diffusers.items(), "Localising through the diffuser", len(diffusers)):
                part = cached_table(folder / "parts" / f"localiser_eta-{share:g}.csv", partial(rig.localise, diffuser))
                parts.append(_labelled(part, ballistic=share))
            frames = cached_table(folder / "localiser_frames.csv", lambda: pd.concat(parts))
            summaries["localiser"] = cached_table(folder / "localiser.csv", lambda: pool_frames(frames))
            cached_figure(folder / "localiser.png", lambda: figures.localiser(frames, summaries["localiser"]))
        return summaries


def _study_speckle(
    folder: Path, setup: DiffuserSetup, paths: dict[StudyCase, OpticalPath], watch: ShowProgress
) -> pd.DataFrame:
    curves = {
        case: cached_table(folder / "parts" / case.name / "correlation.csv", partial(_correlate, path))
        for case, path in watch(paths.items(), "Correlating speckles", len(paths))
    }
    together = cached_table(
        folder / "correlation.csv",
        lambda: pd.concat(_labelled(curve, **vars(case)).drop(columns="regions") for case, curve in curves.items()),
    )
    cached_figure(folder / "correlation.png", lambda: figures.correlations(together, setup))
    return cached_table(
        folder / "speckle.csv", lambda: pd.DataFrame(_sum_up(it, paths[it], curves[it]) for it in paths)
    )


def _correlate(path: OpticalPath) -> pd.DataFrame:
    shift_um = shifts_for(path)
    curves = (*simulate_curves(path, shift_um), predict_curve(path, shift_um))
    columns = zip(("correlation", "field_correlation", "theory"), curves, strict=True)
    return pd.DataFrame({"shift_um": shift_um} | {name: curve.correlation for name, curve in columns})


def _sum_up(case: StudyCase, path: OpticalPath, table: pd.DataFrame) -> dict[str, float]:
    shift_um, diffuser = table["shift_um"].to_numpy(), path.diffuser
    seen, field, theory = (CorrelationCurve(shift_um, table[name].to_numpy()) for name in table.columns[1:])
    plate_um = np.arange(PLATE_SAMPLES) * PLATE_PITCH * diffuser.correlation_um
    return {
        "ballistic": case.ballistic,
        "camera_distance_um": case.camera_distance_um,
        "measured_ballistic": measure_ballistic(diffuser.transmission(plate_um, plate_um)),
        "width_um": seen.width_um,
        "theory_width_um": theory.width_um,
        "no_iris_width_um": CorrelationCurve(shift_um, diffuser.coherence(shift_um) ** 2).width_um,
        "plateau": seen.plateau,
        "theory_plateau": theory.plateau,
        "field_plateau": field.plateau,
    }


def _study_learning(
    folder: Path, task: ReconstructionTask, setup: DiffuserSetup, cases: list[StudyCase], watch: ShowProgress
) -> pd.DataFrame:
    shifts_um, parts, examples = sorted({0, *setup.shifts_um}), [], {}
    for case in cases:
        path = case.path(setup, setup.layout.object_um, task.learning.pixels)
        through = partial(task.simulated, path)
        regions = map(through, -REGION_STEP * setup.layout.iris_um * np.arange(case.regions))
        scores, shown = task.learn(regions, map(through, shifts_um), folder / "parts" / case.name, watch)
        parts.append(_labelled(scores, **vars(case), shift_um=shifts_um))
        if case.camera_distance_um == setup.layout.camera_distance_um:
            title = f"η = {case.ballistic:g}" + f", {case.regions} regions" * (case.regions > 1)
            examples[title] = {f"shift {shifts_um[at]:g} µm": shown[at] for at in (0, -1)}
    scores = cached_table(folder / "scores.csv", lambda: pd.concat(parts))
    cached_figure(folder / "scores.png", lambda: figures.scores(scores, setup))
    cached_figure(folder / "examples.png", lambda: figures.examples(examples))
    return cached_table(folder / "generalisation.csv", lambda: pd.DataFrame(map(_near_and_far, cases, parts)))


def _near_and_far(case: StudyCase, scores: pd.DataFrame) -> dict[str, float]:
    curve = CorrelationCurve(scores["shift_um"].to_numpy(), scores["pearson"].to_numpy())
    return vars(case) | {
        "pearson_at_0": curve.correlation[0],
        "pearson_far": curve.plateau,
        "mean_object_pearson": scores["mean_object_pearson"].iloc[0],
    }


def _labelled(table: pd.DataFrame, **labels: object) -> pd.DataFrame:
    return pd.DataFrame(labels, index=table.index).join(table)


def _once(cases: Iterable[StudyCase]) -> list[StudyCase]:
    return sorted(set(cases), key=lambda case: (case.ballistic, case.camera_distance_um, case.regions))
