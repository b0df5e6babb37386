"""A recipe: the small TOML file that says which network to train, on what, and for how long."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from ..models import Design
from ..rig import HoloflowError
from ..rig.toml_file import Document, Table
from .schedule import Schedule

RECIPES = Path(__file__).with_name("recipes")


class Data(Table):
    """Which scenes a network learns from, and how often each is used."""

    beads: list[Annotated[int, Field(ge=0, le=20_000)]] = Field(default=[])  # on the published rig; else random rigs
    residuals: float = Field(default=0.0, ge=0, le=1)  # the share of dense scenes shown without far-off beads' light
    batch: PositiveInt = 4  # scenes in a step, for each process
    steps_per_scene: PositiveInt = 8  # simulating a scene costs many steps, so each is drawn from many times
    pool: PositiveInt = 200  # scenes to draw from, the newest
    validation: PositiveInt = 48  # scenes


class Recipe(Document):
    """A network's design, its data and its schedule."""

    kind: ClassVar[str] = "recipe"

    version: Literal[1] = 1
    gate_guidance: NonNegativeFloat = 0.0  # how firmly each expert is tied to a density at first; it fades to 0
    network: Design = Design()
    data: Data = Data()
    schedule: Schedule

    @model_validator(mode="after")
    def _suits_the_design(self) -> Self:
        if self.network.kind == "published" and (self.data.residuals or self.gate_guidance):
            raise ValueError("residuals and gate_guidance are for the small design only")
        return self

    @classmethod
    def named(cls, name: str) -> Self:
        """The recipe in a file, or one that comes with holoflow."""
        known = sorted(path.stem for path in RECIPES.glob("*.toml"))
        if name not in known and not Path(name).exists():
            raise HoloflowError(f"There is no recipe {name}: give a .toml file, or one of {', '.join(known)}")
        return cls.load(RECIPES / f"{name}.toml" if name in known else name)
