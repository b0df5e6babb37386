"""Joining chunks, each with track numbers of its own, into what one localiser would have given."""

from collections import deque
from dataclasses import replace

from ...optics import Sampling
from ...rig import POSITION, Detections, Record, Setup, vectors
from ...simulation import match
from ..measures import next_track
from .chunk import Chunk, FrameResult

OVERLAP = 16  # frames; the tracker has then learnt the flow, and its velocities have forgotten their start
WELL_JOINED = 0.8  # of the particles in the last frame before a seam
FEWEST_TO_JUDGE = 20
POOR_SEAM = (
    "Work resumed here from a cold start, which found only {:.0%} of the last frame's particles again. "
    "A sample this dense needs one unbroken run."
)


class Stitcher:
    """Renumbers each chunk's tracks so that they carry on from those of the chunk before."""

    def __init__(self) -> None:
        self.setup: Setup | None = None  # the one in force
        self._recent: deque[Detections] = deque(maxlen=OVERLAP)
        self._numbering, self._note, self._is_at_seam = "", "", False
        self._carried: dict[int, int] = {}  # the chunk's numbers for the tracks that cross the seam, and their own
        self._first_track = self._next_track = 0

    def begin(self, chunk: Chunk) -> None:
        """A track that the chunk found in its lead-in takes the number that it already has in those frames."""
        if chunk.numbering == self._numbering:
            return
        self._numbering, self._first_track, self._carried = chunk.numbering, self._next_track, {}
        self._is_at_seam = True
        earlier, taken = {found.frame: found.particles for found in self._recent}, set[int]()
        shared = [(found.particles, earlier[found.frame]) for found in chunk.lead_in if found.frame in earlier]
        for age, (again, before) in enumerate(reversed(shared)):  # where frames disagree, the latest holds
            new, old = match(vectors(again, POSITION), vectors(before, POSITION), self._tolerance_um())
            for local, number in zip(again["particle"][new].tolist(), before["particle"][old].tolist(), strict=True):
                if local not in self._carried and number not in taken:
                    self._carried[local] = number
                    taken.add(number)
            if age == 0 and len(before) >= FEWEST_TO_JUDGE and len(old) < WELL_JOINED * len(before):
                self._note = POOR_SEAM.format(len(old) / len(before))

    def follow(self, step: FrameResult) -> FrameResult:
        """Return a frame's result with the final track numbers, and without a setup that says nothing new."""
        return [joined for record in step if (joined := self._join(record)) is not None]

    def _join(self, record: Record) -> Record | None:
        if isinstance(record, Setup):
            is_opening, self._is_at_seam = self._is_at_seam, False  # every localiser opens with one
            if is_opening and self.setup and _settings(record) == _settings(self.setup):
                return None
            self.setup = record
        elif isinstance(record, Detections):
            rows = record.particles
            if self._carried or self._first_track:  # an unbroken run keeps its numbers
                rows, numbers = rows.copy(), rows["particle"].tolist()
                rows["particle"] = [self._carried.get(own, own + self._first_track) for own in numbers]
            record = replace(record, particles=rows, note=" ".join(filter(None, [record.note, self._note])))
            self._recent.append(record)
            self._note, self._next_track = "", next_track(record, self._next_track)
        return record

    def _tolerance_um(self) -> tuple[float, ...]:
        """Two fits of one frame agree to well within the size of a focus."""
        assert self.setup
        sampling = Sampling.of(self.setup.rig, self.setup.background.shape)
        return sampling.resolution_um, sampling.resolution_um, sampling.focus_depth_um


def _settings(setup: Setup) -> tuple[object, ...]:
    return setup.epoch, setup.rig, setup.model, setup.background_kind, setup.notes, setup.device
