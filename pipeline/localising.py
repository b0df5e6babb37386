"""The one path from frames to detections, which live, replay, `locate` and the API all take."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..rig import Frame, Record, Rig, Setup, Shot, has_picture

if TYPE_CHECKING:
    from ..acquisition.film import Inputs


@dataclass(frozen=True)
class Scene:
    """What a localiser starts from. Estimates are made from `preview`."""

    rig: Rig
    preview: Sequence[Frame]
    background: np.ndarray | None

    @classmethod
    def in_film(cls, inputs: "Inputs", shot: Shot) -> "Scene":
        return cls(inputs.rig, inputs.film.of_epoch(shot.epoch), inputs.background_of(shot.epoch))


def localise(
    records: Iterable[Record], scene_of: Callable[[Shot], Scene], fit: bool, device: str, first_track: int = 0
) -> Iterator[Record]:
    """The records, with each frame followed by its detections, and led by a setup whenever that changes.

    Each epoch gets a new localiser, whose tracks are numbered on from those of the last.
    """
    from ..models import SHIPPED  # here, so that stages that only pass records on never load PyTorch
    from .localiser import Localiser

    weights_sha256 = hashlib.sha256(SHIPPED.read_bytes()).hexdigest()
    localiser, epoch, told, next_track = None, None, None, first_track
    for record in records:
        if not (isinstance(record, Frame) and has_picture(record)):
            yield record
            continue
        shot = Shot.of(record)
        if localiser is None or shot.epoch != epoch:
            scene, epoch, told, first_track = scene_of(shot), shot.epoch, None, next_track
            localiser = Localiser(scene.rig, scene.preview, scene.background, fit, device)
        found = localiser(shot)
        found.particles["particle"] += first_track
        next_track = max(next_track, int(found.particles["particle"].max(initial=-1)) + 1)
        if told != (state := (localiser.rig, localiser.background_kind, list(localiser.notes))):
            rig, kind, notes = told = state
            background = localiser.background.copy()
            yield Setup(shot.number, rig, background, kind, fit, localiser.device, notes, shot.epoch, weights_sha256)
        yield shot
        yield found


def localise_film(inputs: "Inputs", fit: bool, device: str) -> Iterator[Record]:
    records = (record for position in range(len(inputs.film)) for record in inputs.film.records(position))
    return localise(records, lambda shot: Scene.in_film(inputs, shot), fit, device)
