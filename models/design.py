"""Which network a weights file or a recipe describes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..rig.toml_file import Table


class Design(Table):
    """A network's architecture and size. With one expert it has no gate, and is a plain network."""

    kind: Literal["small", "published"] = "small"
    experts: int = Field(default=3, ge=1, le=16)
    channels: int = Field(default=64, ge=2, le=512)  # at the finest scale
    informed: bool = True  # whether a small network is told the noise level, and spared the light of far-off beads

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.kind == "published" and self.experts * self.channels**2 > 128**2:
            raise ValueError("a network of the published design may have 230 million parameters at most")
        return self
