"""All that decides a study's results: the set-up that is simulated, and the two sizes of the work."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ...rig.toml_file import Document, Table
from ...training import Schedule
from .ground_glass import Diffuser
from .path import Layout

Share = Annotated[float, Field(ge=0, le=1)]


class Glass(Table):
    """The published plate. The paper gives no index."""

    roughness_um: PositiveFloat = 1.6
    correlation_um: PositiveFloat = 36
    index: float = Field(default=1.5, gt=1)
    seed: NonNegativeInt = 0

    def diffuser(self, ballistic: float, wavelength_um: float) -> Diffuser:
        """Return this glass as a diffuser that leaves the share `ballistic` of the light unscattered."""
        ground = Diffuser.ground(self.roughness_um, self.correlation_um, self.index, wavelength_um, self.seed)
        return ground.with_ballistic(ballistic)


class DiffuserSetup(Document):
    """The set-up that is simulated, which is the published one unless a file says otherwise."""

    kind: ClassVar[str] = "set-up file"

    version: Literal[1] = 1
    ballistic_shares: list[Share] = Field(default=[0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], min_length=1)
    shifts_um: list[NonNegativeFloat] = Field(default=[0, 10, 35, 40, 100, 1000, 2500, 3500, 5000], min_length=1)
    regions: int = Field(default=5, ge=1, le=16)  # for the second network of the least share
    distances_um: list[PositiveFloat] = Field(default=[50_000, 100_000, 200_000])  # to the camera
    distance_share: Share = 0.3  # at which a network is trained for each distance
    localiser_shares: list[Share] = Field(default=[0, 0.3, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99, 0.998, 1])
    glass: Glass = Glass()
    layout: Layout = Layout()


class Learning(Table):
    """The size of the U-net and of its training."""

    pixels: PositiveInt  # across the network's pictures
    channels: tuple[PositiveInt, ...]  # at each of its levels
    most_objects: PositiveInt  # to train on
    batch: PositiveInt
    schedule: Schedule


class DiffusedHolograms(Table):
    """The holograms that are taken through the diffuser."""

    pixels: PositiveInt
    beads: PositiveInt  # in view, on average
    frames: PositiveInt


class Preset(Table):
    """The size of each part of the study."""

    learning: Learning
    holograms: DiffusedHolograms
    curve_pixels: PositiveInt


EPOCH_STEPS = 20_000 // 16

PRESETS = {
    "quick": Preset(
        learning=Learning(
            pixels=32,
            channels=(4, 8, 16, 48, 128),
            most_objects=20_000,
            batch=32,
            schedule=Schedule(steps=600, rate=5e-3, validate_every=100, decay="cosine", warm_up_steps=20),
        ),
        holograms=DiffusedHolograms(pixels=512, beads=62, frames=4),
        curve_pixels=128,
    ),
    "full": Preset(
        learning=Learning(
            pixels=256,
            channels=(32, 64, 128, 256, 512, 512, 512, 512),
            most_objects=20_000,
            batch=16,
            schedule=Schedule(
                steps=50 * EPOCH_STEPS,
                rate=2e-4,
                validate_every=EPOCH_STEPS,
                decay="plateau",
                patience=5,
                stop_after=10,
                least_rate=2e-6,
            ),
        ),
        holograms=DiffusedHolograms(pixels=1024, beads=250, frames=10),
        curve_pixels=256,
    ),
}
