"""The results for consecutive frames, as a worker returns them and a job folder keeps them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO
from itertools import chain, islice
from typing import Self
from uuid import uuid4
from zipfile import ZipFile

from pydantic import BaseModel

from ...rig import Detections, Record, transport

# All that belongs to one frame of the film: what was logged before it, any new setup, and its detections.
FrameResult = list[Record]


class _Header(BaseModel):
    numbering: str
    sure: bool
    lead_in: int
    steps: list[int]  # their lengths


@dataclass
class Chunk:
    """The results for consecutive frames, from one localiser."""

    lead_in: list[Detections]  # of the frames just before it, which its localiser was warmed up on
    numbering: str = field(default_factory=lambda: uuid4().hex)  # chunks from one localiser share it, and their tracks
    steps: list[FrameResult] = field(default_factory=list)  # without the pictures, which stay in the input
    sure: bool = False  # whether its localiser ended up sure of its estimates

    def to_bytes(self) -> bytes:
        """Return the chunk as a worker sends it and the job folder stores it."""
        lengths = [len(step) for step in self.steps]
        header = _Header(numbering=self.numbering, sure=self.sure, lead_in=len(self.lead_in), steps=lengths)
        return bundle(header, chain(self.lead_in, *self.steps))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read what `to_bytes` returned."""
        text, records = unbundle(content)
        header, rest = _Header.model_validate_json(text), iter(records)
        lead_in = [found for found in islice(rest, header.lead_in) if isinstance(found, Detections)]
        return cls(lead_in, header.numbering, [list(islice(rest, length)) for length in header.steps], header.sure)


def bundle(header: BaseModel, records: Iterable[Record]) -> bytes:
    """Return a ZIP archive, for its checksums, of the header as JSON and of the records in their wire form."""
    with ZipFile(content := BytesIO(), "w") as archive:
        for number, part in enumerate([header.model_dump_json(), *transport.encode(records)]):
            archive.writestr(str(number), part)
    return content.getvalue()


def unbundle(content: bytes) -> tuple[bytes, list[Record]]:
    """Return the header's JSON and the records of an archive that `bundle` made."""
    with ZipFile(BytesIO(content)) as archive:
        header, *parts = map(archive.read, archive.infolist())
    return header, transport.decode(parts) if parts else []
