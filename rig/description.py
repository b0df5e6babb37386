"""The rig file: what the user tells us about the optics, the camera and the sample."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)
from typing_extensions import Self  # a camera's own environment may have Python 3.10

from .calibration import NamedCalibration
from .toml_file import Document, Table

NANOMETRE_HINT = "lengths are in micrometres, not nanometres"
LARGEST_PARTICLE_PIXELS = 250  # across; the rings that a sphere is fitted on reach no further

ExposureS = Annotated[float, Field(gt=0, le=10)]
GainDb = Annotated[float, Field(ge=-50, le=100)]
# x, y, columns and rows on the sensor
Region = Annotated[tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt], Field(strict=False)]


def _plausible_length(value_um: float, least_um: float, most_um: float) -> float:
    if least_um <= value_um <= most_um:
        return value_um
    hint = f": {NANOMETRE_HINT}, so write {value_um / 1000:g}" if least_um <= value_um / 1000 <= most_um else ""
    raise ValueError(f"must be between {least_um:g} and {most_um:g} µm{hint}")


class Optics(Table):
    """The light and the objective."""

    wavelength_um: float  # in vacuum
    numerical_aperture: float = Field(gt=0, le=1.7)
    magnification: float = Field(ge=0.01, le=1000)
    spherical_aberration_rad: float | None = Field(default=None, ge=-50, le=50)  # a in the pupil phase a·ρ⁴
    source_distance_um: float | None = Field(default=None, gt=0)  # the z of a point source; None for a plane wave

    @field_validator("wavelength_um")
    @classmethod
    def _is_light(cls, value: float) -> float:
        return _plausible_length(value, 0.1, 20)


class Camera(Table):
    """The sensor's pixel pitch, and the settings that a live camera is given."""

    pixel_pitch_um: float
    frame_rate_hz: float | None = Field(default=None, gt=0, le=1e9)
    exposure_s: ExposureS | None = None
    gain_db: GainDb | None = None
    region: Region | None = None
    pixel_format: Literal["Mono8", "Mono12p", "Mono16"] | None = None
    trigger: Literal["Software", "Line0", "Line1", "Line2", "Line3"] | None = None  # None runs free
    trigger_edge: Literal["rising", "falling"] | None = None  # None is rising
    binning: int | None = Field(default=None, ge=1, le=16)  # the sensor's pixels along each side of one in the frame
    serial: int | str | None = None  # which camera, where several are plugged in

    @property
    def binned_pitch_um(self) -> float:
        """The width on the sensor of one pixel of the frame."""
        return self.pixel_pitch_um * (self.binning or 1)

    @field_validator("pixel_pitch_um")
    @classmethod
    def _is_a_pixel(cls, value: float) -> float:
        return _plausible_length(value, 0.01, 200)

    @field_validator("frame_rate_hz")
    @classmethod
    def _is_a_rate(cls, value: float | None) -> float | None:
        if value is not None and value < 1e-6:
            raise ValueError("must be at least 1e-06, which is a frame in 12 days")
        return value


class Sample(Table):
    """The medium, and the depths to search in it."""

    medium_index: float = Field(ge=1, le=4)
    z_min_um: float
    z_max_um: float

    @model_validator(mode="after")
    def _has_depth(self) -> Self:
        if self.z_min_um >= self.z_max_um:
            raise ValueError(f"z_min_um ({self.z_min_um:g}) must be less than z_max_um ({self.z_max_um:g})")
        return self


class Particle(Table):
    """The typical particle, as a sphere."""

    diameter_um: float
    index: float = Field(ge=1, le=4)

    @field_validator("diameter_um")
    @classmethod
    def _is_a_particle(cls, value: float) -> float:
        return _plausible_length(value, 0.01, 5000)


class SimulatedKind(Particle):
    """One kind of particle in a simulated mixture."""

    share: float = Field(default=1, gt=0)  # by number, relative to the other kinds
    absorption_index: float = Field(default=0, ge=0, le=10)  # the imaginary part of the index
    aspect_ratio: float = Field(default=1, ge=1, le=30)  # a rod's length over its diameter


class Simulation(Table):
    """What the simulated camera shows."""

    rows: int = Field(default=512, ge=32, le=4096)
    columns: int = Field(default=512, ge=32, le=4096)
    particles: int = Field(default=40, ge=0, le=20_000)  # in view, on average
    flow: Literal["still", "poiseuille", "pipe", "duct", "shear", "vortex"] = "poiseuille"
    speed_um_s: float = Field(default=20, ge=0)  # of the fastest part of the flow
    channel_depth_um: float | None = Field(default=None, gt=0)  # a pipe's diameter
    channel_width_um: float | None = Field(default=None, gt=0)  # along y, of a duct or an elliptical pipe
    pulse_um_s: float | None = Field(default=None, ge=0)  # the amplitude by which a pump makes that speed swing
    pulse_hz: float | None = Field(default=None, gt=0)
    size_spread: float | None = Field(default=None, ge=0, le=0.5)  # the diameters' standard deviation over their mean
    source_spread_rad: float | None = Field(default=None, ge=0, le=0.1)  # of the light's directions, along each axis
    kinds: Annotated[tuple[SimulatedKind, ...], Field(strict=False, min_length=1)] | None = None
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _pulse_is_whole(self) -> Self:
        if (self.pulse_um_s is None) != (self.pulse_hz is None):
            raise ValueError("a pulsing pump needs both simulation.pulse_um_s and simulation.pulse_hz")
        return self


class Network(Table):
    """The network that proposes particles."""

    weights: str  # a file from `holoflow train`

    @field_validator("weights")
    @classmethod
    def _beside_the_rig_file(cls, value: str, info: ValidationInfo) -> str:
        return str(Path(info.context, value).absolute()) if info.context else value


class Rig(Document):
    """An inline holography rig, as its rig file describes it."""

    kind: ClassVar[str] = "rig file"

    version: Literal[1] = 1
    optics: Optics
    camera: Camera
    sample: Sample
    particle: Particle | None = None
    simulation: Simulation | None = None
    network: Network | None = None
    calibration: NamedCalibration | None = None

    @model_validator(mode="after")
    def _calibration_fits(self) -> Self:
        if self.calibration:
            self.calibration.check_rig(self)
        return self

    @model_validator(mode="after")
    def _sample_is_lit(self) -> Self:
        if (source_um := self.optics.source_distance_um) and source_um <= self.sample.z_max_um:
            raise ValueError(
                f"optics.source_distance_um ({source_um:g}) must be more than sample.z_max_um "
                f"({self.sample.z_max_um:g}): both count from the focal plane, in micrometres"
            )
        return self

    @model_validator(mode="after")
    def _particle_fits_the_view(self) -> Self:
        if self.particle and self.particle.diameter_um > (most_um := max(LARGEST_PARTICLE_PIXELS * self.pixel_um, 99)):
            raise ValueError(
                f"particle.diameter_um must be at most {most_um:.0f} µm on this rig: "
                f"{NANOMETRE_HINT}, so write {self.particle.diameter_um / 1000:g}"
            )
        return self

    @model_validator(mode="after")
    def _particle_scatters(self) -> Self:
        if self.particle and self.particle.index == self.sample.medium_index:
            raise ValueError("particle.index equals sample.medium_index, and such a particle scatters no light")
        return self

    @property
    def pixel_um(self) -> float:
        """The width of a pixel in the sample."""
        nominal_um = self.camera.binned_pitch_um / self.optics.magnification
        return self.calibration.value("pixel_um", nominal_um) if self.calibration else nominal_um

    @property
    def identity(self) -> dict[str, Any]:
        """The values that a calibration must share with the rig."""
        return {
            "wavelength_um": self.optics.wavelength_um,
            "numerical_aperture": self.optics.numerical_aperture,
            "magnification": self.optics.magnification,
            "pixel_pitch_um": self.camera.binned_pitch_um,
            "medium_index": self.sample.medium_index,
            "serial": None if self.camera.serial is None else str(self.camera.serial).lstrip("0"),
            "region": self.camera.region,
        }

    def to_toml(self) -> str:
        """Return the text of a rig file that holds all of this rig, its calibration included."""
        import tomli_w  # a camera's own environment lacks it

        return tomli_w.dumps(self.model_dump(exclude_none=True))
