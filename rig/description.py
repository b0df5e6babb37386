"""The rig file: what the user tells us about the optics, the camera and the sample."""

import json
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)
from typing_extensions import Self  # a camera's own environment may have Python 3.10

from .calibration import NamedCalibration
from .errors import HoloflowError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

NANOMETRE_HINT = "lengths are in micrometres, not nanometres"

ExposureS = Annotated[float, Field(gt=0, le=10)]
GainDb = Annotated[float, Field(ge=-50, le=100)]
# x, y, columns and rows on the sensor
Region = Annotated[tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt], Field(strict=False)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


def _plausible_length(value_um: float, least_um: float, most_um: float) -> float:
    if least_um <= value_um <= most_um:
        return value_um
    hint = f": {NANOMETRE_HINT}, so write {value_um / 1000:g}" if least_um <= value_um / 1000 <= most_um else ""
    raise ValueError(f"must be between {least_um:g} and {most_um:g} µm{hint}")


class Optics(Table):
    wavelength_um: float  # in vacuum
    numerical_aperture: float = Field(gt=0, le=1.7)
    magnification: float = Field(ge=0.01, le=1000)
    spherical_aberration_rad: float | None = Field(default=None, ge=-50, le=50)  # a in the pupil phase a·ρ⁴

    @field_validator("wavelength_um")
    @classmethod
    def _is_light(cls, value: float) -> float:
        return _plausible_length(value, 0.1, 20)


class Camera(Table):
    pixel_pitch_um: float
    frame_rate_hz: float | None = Field(default=None, gt=0)
    exposure_s: ExposureS | None = None
    gain_db: GainDb | None = None
    region: Region | None = None
    pixel_format: Literal["Mono8", "Mono12p", "Mono16"] | None = None
    trigger: Literal["Software", "Line0", "Line1", "Line2", "Line3"] | None = None  # None runs free
    serial: int | str | None = None  # which camera, where several are plugged in

    @field_validator("pixel_pitch_um")
    @classmethod
    def _is_a_pixel(cls, value: float) -> float:
        return _plausible_length(value, 0.01, 200)


class Sample(Table):
    medium_index: float = Field(ge=1, le=4)
    z_min_um: float
    z_max_um: float

    @model_validator(mode="after")
    def _has_depth(self) -> Self:
        if self.z_min_um >= self.z_max_um:
            raise ValueError(f"z_min_um ({self.z_min_um:g}) must be less than z_max_um ({self.z_max_um:g})")
        return self


class Particle(Table):
    diameter_um: float
    index: float = Field(ge=1, le=4)

    @field_validator("diameter_um")
    @classmethod
    def _is_a_particle(cls, value: float) -> float:
        return _plausible_length(value, 0.01, 99)


class Simulation(Table):
    """What the simulated camera shows."""

    rows: int = Field(default=512, ge=32, le=4096)
    columns: int = Field(default=512, ge=32, le=4096)
    particles: int = Field(default=40, ge=0, le=20_000)  # in view, on average
    flow: Literal["still", "poiseuille", "shear", "vortex"] = "poiseuille"
    speed_um_s: float = Field(default=20, ge=0)  # of the fastest part of the flow
    seed: int = Field(default=0, ge=0)


class Rig(Table):
    """An inline holography rig, as its rig file describes it."""

    version: Literal[1] = 1
    optics: Optics
    camera: Camera
    sample: Sample
    particle: Particle | None = None
    simulation: Simulation | None = None
    calibration: NamedCalibration | None = None

    @model_validator(mode="after")
    def _calibration_fits(self) -> Self:
        if self.calibration:
            self.calibration.check_rig(self)
        return self

    @model_validator(mode="after")
    def _particle_scatters(self) -> Self:
        if self.particle and self.particle.index == self.sample.medium_index:
            raise ValueError("particle.index equals sample.medium_index, and such a particle scatters no light")
        return self

    @property
    def pixel_um(self) -> float:
        """The width of a pixel in the sample."""
        nominal_um = self.camera.pixel_pitch_um / self.optics.magnification
        return self.calibration.value("pixel_um", nominal_um) if self.calibration else nominal_um

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a rig file."""
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except OSError as error:
            raise HoloflowError(f"Cannot read the rig file {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise HoloflowError(f"The rig file {path} is not UTF-8 text: save it as UTF-8") from None
        return cls.from_toml(text, origin=str(path), folder=Path(path).parent)

    @classmethod
    def from_toml(cls, text: str, origin: str = "rig", folder: Path | None = None) -> Self:
        try:
            return cls.model_validate(tomllib.loads(text), context=folder)
        except tomllib.TOMLDecodeError as error:
            raise HoloflowError(f"{origin} is not valid TOML: {error}") from None
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the cause.
            first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            raise HoloflowError(f"{origin}: {_explain(first)}") from None

    def to_toml(self) -> str:
        tables = self.model_dump(exclude_none=True)
        lines = [f"version = {tables.pop('version')}"]
        for name, table in tables.items():
            lines += [
                "",
                f"[{name}]",
                *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()),
            ]
        return "\n".join(lines) + "\n"


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["loc"][1:] == ("calibration",):
        return "the calibration line must stand above the first [table]"
    if problem["type"] == "extra_forbidden":
        tables = {"optics": Optics, "camera": Camera, "sample": Sample, "particle": Particle, "simulation": Simulation}
        known = {name: name for name in Rig.model_fields}
        known |= {name: f"{table}.{name}" for table, model in tables.items() for name in model.model_fields}
        nearest = get_close_matches(str(problem["loc"][-1]).lower(), known, n=1, cutoff=0)[0]
        return f"unknown key {key}; the nearest known one is {known[nearest]}"
    if problem["type"] == "missing":
        return f"{key} is missing"
    if key == "version" and isinstance(problem["input"], int):
        return f"rig file version {problem['input']} needs a newer holoflow"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if isinstance(problem["input"], dict):
        return reason
    return f"{key} = {problem['input']!r} {reason}"
