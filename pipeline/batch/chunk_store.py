"""The chunks that a job folder holds. Each is named by its span of the job's frames."""

from zipfile import BadZipFile

from ...rig import HoloflowError
from .chunk import Chunk
from .job_folder import JobFolder


class ChunkStore:
    """The finished chunks of one job. Damaged ones are removed when it opens."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder, self._stops = folder, dict[int, int]()
        is_sound = True
        for path in sorted(folder.kept.glob("*-*.chunk")):
            try:
                start, stop = map(int, path.stem.split("-"))
                is_sound = is_sound and len(Chunk.from_bytes(path.read_bytes()).steps) == stop - start
            except (BadZipFile, ValueError, EOFError, NotImplementedError, HoloflowError):
                is_sound = False
            else:
                self._stops |= {start: stop} if is_sound else {}
            if not is_sound:  # those after a damaged one go too, since they may carry on its track numbers
                path.unlink()

    @property
    def frames(self) -> int:
        """The number of frames in the stored chunks."""
        return sum(stop - start for start, stop in self._stops.items())

    def __contains__(self, start: int) -> bool:
        return start in self._stops

    def gaps(self, span: range) -> list[range]:
        """Return the parts of the span that are still to do."""
        edges = sorted(edge for chunk in self._stops.items() if chunk[0] in span for edge in chunk)
        return list(filter(None, map(range, [span.start, *edges[1::2]], [*edges[::2], span.stop])))

    def put(self, span: range, content: bytes) -> None:
        """Store the chunk of these frames."""
        self._folder.keep(_name(span.start, span.stop), content)
        self._stops[span.start] = span.stop

    def get(self, start: int) -> Chunk:
        """Read the chunk that starts at this frame."""
        return Chunk.from_bytes((self._folder.kept / _name(start, self._stops[start])).read_bytes())


def _name(start: int, stop: int) -> str:
    return f"{start:012}-{stop:012}.chunk"
