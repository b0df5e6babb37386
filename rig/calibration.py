"""The calibration file: what `holoflow calibrate` measured of a rig.

A rig holds the file's content and not its name, so the content goes wherever the rig goes: to the stages and the log.
"""

import zlib
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator

from .errors import HoloflowError

REMEDY = "remove the rig file's calibration line and calibrate again"
PUPIL_MODES = ("astigmatism_0_rad", "astigmatism_45_rad", "coma_x_rad", "coma_y_rad")


class Identified(Protocol):
    """A rig, as far as a calibration needs to know it."""

    @property
    def identity(self) -> dict[str, Any]:
        """The values that a calibration must share with the rig."""
        ...


class Measured(NamedTuple):
    """A measured value, with its standard error in the same unit."""

    value: float
    error: float  # one standard error


def _within(least: float, most: float) -> AfterValidator:
    def check(measured: Measured) -> Measured:
        if not (least <= measured.value <= most and measured.error >= 0):
            raise ValueError(f"must be between {least:g} and {most:g}, with an error that is not negative")
        return measured

    return AfterValidator(check)


Phase = Annotated[Measured, _within(-50, 50)]
Tilt = Annotated[Measured, _within(-0.5, 0.5)]
Image = Annotated[str | None, Field(repr=False)]  # as `pack` writes it


class Calibration(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """What was measured of a rig. Whatever was not measured, or could not be determined, is None."""

    version: Literal[1] = 1

    # What it was made for.
    rows: int = Field(gt=0, le=2**15)
    columns: int = Field(gt=0, le=2**15)
    pixel_type: str
    wavelength_um: float
    numerical_aperture: float
    magnification: float
    pixel_pitch_um: float
    medium_index: float
    serial: str | None = None
    region: tuple[int, int, int, int] | None = None

    pixel_um: Annotated[Measured, _within(1e-4, 1e4)] | None = None
    diameter_um: Annotated[Measured, _within(0.01, 99)] | None = None
    index: Annotated[Measured, _within(1, 4)] | None = None
    spherical_aberration_rad: Phase | None = None  # of ρ⁴
    astigmatism_0_rad: Phase | None = None  # of ρ² cos 2θ
    astigmatism_45_rad: Phase | None = None  # of ρ² sin 2θ
    coma_x_rad: Phase | None = None  # of ρ³ cos θ
    coma_y_rad: Phase | None = None  # of ρ³ sin θ
    depth_scale: Annotated[Measured, _within(0.5, 2)] | None = None  # true depth over fitted depth
    tilt_x_rad: Tilt | None = None  # the beam's dx/dz
    tilt_y_rad: Tilt | None = None
    lower_wall_um: Measured | None = None
    upper_wall_um: Measured | None = None
    dark_counts: Measured | None = None  # the dark frame's mean
    background_counts: Measured | None = None  # the background's mean, above the dark frame
    fixed_pattern: float | None = None  # how much of the background's finest detail recurs in another frame

    dark: Image = None
    background: Image = None  # as the camera gives it, with the dark frame in it
    bad_pixels: Image = None  # 1 where bad

    @classmethod
    def blank(cls, rig: Identified, pixels: np.ndarray) -> "Calibration":
        """Return a calibration for this rig and for frames like this one, with nothing measured yet."""
        return cls(rows=pixels.shape[0], columns=pixels.shape[1], pixel_type=pixels.dtype.name, **rig.identity)

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        """Read and check a calibration file."""
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise HoloflowError(f"Cannot read the calibration {path}: {error.strerror}") from None
        except ValidationError as error:
            problem = min(error.errors(), key=lambda each: each["loc"] != ("version",))
            if problem["loc"] == ("version",) and isinstance(problem["input"], int):
                raise HoloflowError(f"{path} is of version {problem['input']}, and needs a newer holoflow") from None
            cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
            raise HoloflowError(f"{path} is not a calibration that can be used: {cause}") from None

    def to_json(self) -> str:
        """Return the text of the calibration's file."""
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"

    def value(self, name: str, otherwise: float = 0.0) -> float:
        """Return the value of a measured field, or `otherwise` if it was not measured."""
        return measured.value if (measured := getattr(self, name)) else otherwise

    def image(self, name: str) -> np.ndarray | None:
        """Return a stored image as (rows, columns) float32, or None if there is none."""
        if (text := getattr(self, name)) is None:
            return None
        values = zlib.decompressobj().decompress(b64decode(text), 4 * self.rows * self.columns + 1)
        return np.frombuffer(values, "<f4").reshape(self.rows, self.columns)

    def check_rig(self, rig: Identified) -> None:
        """Raise a `HoloflowError` if the calibration was made for another rig."""
        for key, now in rig.identity.items():
            then = getattr(self, key)
            if then != now and None not in (then, now):
                raise HoloflowError(f"The calibration was made with {key} = {then}, and the rig has {now}: {REMEDY}")

    @model_validator(mode="after")
    def _images_are_whole(self) -> "Calibration":
        for name in ("dark", "background", "bad_pixels"):
            try:
                whole = (image := self.image(name)) is None or np.isfinite(image).all()
            except (ValueError, zlib.error):
                whole = False
            if not whole:
                raise ValueError(f"{name} is damaged")
        return self


def pack(image: np.ndarray) -> str:
    """Return an image as text that JSON and TOML can both hold: float32, deflated, in base 64."""
    bits = image.astype("<f4").view("<u4") & 0xFFFFFF00  # 16 bits of mantissa are ample, and the zeros deflate
    return b64encode(zlib.compress(bits.astype("<u4").tobytes(), 1)).decode()


def _read_if_named(value: Any, info: ValidationInfo) -> Any:
    """The validation's context is the rig file's folder."""
    return Calibration.load(Path(info.context or ".", value)) if isinstance(value, str) else value


NamedCalibration = Annotated[Calibration, BeforeValidator(_read_if_named)]
