"""A simulated rig with known faults, for calibration to measure."""

import numpy as np

from holoflow.calibration import CalibrationFrames, FramesWithLength, TranslationStage
from holoflow.calibration.simulated_targets import SimulatedTargets
from holoflow.rig import Calibration, Camera, Frame, Measured, Optics, Particle, Rig, Sample, Simulation
from holoflow.simulation import Sensor, Simulator, Spheres

DECLARED = Rig(
    optics=Optics(wavelength_um=0.6328, numerical_aperture=0.4, magnification=10),
    camera=Camera(pixel_pitch_um=3.45),
    sample=Sample(medium_index=1.33, z_min_um=10, z_max_um=100),
    simulation=Simulation(rows=160, columns=192),
)
STAGE = TranslationStage(error_um=0.1)
DARK_COUNTS = 800


class ImperfectRig:
    """Nothing is quite as `DECLARED` says. `truth` holds what a calibration should find."""

    def __init__(self, seed: int, beads: int = 30) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self.beads, self.shape = beads, (160, 192)
        ranges = {
            "pixel_um": (0.33, 0.36),
            "diameter_um": (0.8, 1.5),
            "index": (1.42, 1.6),
            "spherical_aberration_rad": (-3, 3),
            "astigmatism_0_rad": (-0.8, 0.8),
            "astigmatism_45_rad": (-0.8, 0.8),
            "coma_x_rad": (-1, 1),
            "coma_y_rad": (-1, 1),
            "depth_scale": (0.96, 1.04),
            "tilt_x_rad": (-0.03, 0.03),
            "tilt_y_rad": (-0.03, 0.03),
            "lower_wall_um": (15, 25),
            "upper_wall_um": (85, 95),
        }
        self.truth = truth = {name: rng.uniform(*limits) for name, limits in ranges.items()}
        exact = {name: Measured(value, 0) for name, value in truth.items()}
        self._rig = DECLARED.model_copy(
            update={
                "optics": DECLARED.optics.model_copy(
                    update={"spherical_aberration_rad": truth["spherical_aberration_rad"]}
                ),
                "particle": Particle(diameter_um=truth["diameter_um"], index=truth["index"]),
                "calibration": Calibration.blank(DECLARED, np.zeros(self.shape)).model_copy(update=exact),
            }
        )
        self._simulator = Simulator(self._rig, self.shape)
        y, x = np.indices(self.shape) / 160
        self._gain = np.exp(-((x - 0.5) ** 2) - (y - 0.4) ** 2) * rng.normal(1, 0.01, self.shape)
        self._dark = rng.normal(DARK_COUNTS, 30, self.shape)
        self.bad = rng.choice(self._dark.size, 8, replace=False)
        self._dark.flat[self.bad[:4]], self._gain.flat[self.bad[4:]] = 30_000, 0

    def expected(self, found: Calibration) -> dict[str, float]:
        """The truth. The depth scale must also undo any error in the pixel size that was found."""
        stretch = (found.value("pixel_um", DECLARED.pixel_um) / self.truth["pixel_um"]) ** 2
        return self.truth | {"depth_scale": self.truth["depth_scale"] / stretch}

    def scatter(self, low_um: float, high_um: float) -> np.ndarray:
        """Beads in and around the view."""
        cell_um = self._simulator.cell_um
        count = round(self.beads * np.prod(cell_um) / (np.prod(self.shape) * self._rig.pixel_um**2))
        return self._rng.uniform((0, 0, low_um), (*cell_um, high_um), (count, 3))

    def suspension(self) -> np.ndarray:
        return self.scatter(self.truth["lower_wall_um"], self.truth["upper_wall_um"])

    def hologram(self, xyz_um: np.ndarray) -> np.ndarray:
        """A slight tilt of the beam is simulated as a shear of the sample."""
        truth = self.truth
        shear = (truth["tilt_x_rad"], truth["tilt_y_rad"], 1 - 1 / truth["depth_scale"])
        seen_um = self._simulator.wrap(xyz_um - xyz_um[:, 2:] * shear)
        return self._simulator.intensity(Spheres(seen_um, truth["diameter_um"], truth["index"]))

    def film(self, intensities: list[np.ndarray]) -> list[Frame]:
        counts = (Sensor().expose(each * self._gain, self._rng) + self._dark for each in intensities)
        return [Frame(number, None, each.clip(0, 65_520).astype(np.uint16)) for number, each in enumerate(counts)]

    def captured(self, sample_frames: int = 3) -> CalibrationFrames:
        def moved(length_um: float, direction: tuple[float, ...]) -> FramesWithLength:
            actual_um = self._rng.normal(length_um, STAGE.error_um)
            return FramesWithLength(
                self.film([self.hologram(stuck_um + actual_um * np.array(direction))] * 2), length_um
            )

        stuck_um, period_um = self.scatter(30, 32), 5.0
        grid = SimulatedTargets(self._rig, STAGE).capture("grid", 1, period_um)[0].pixels / 2**14
        return CalibrationFrames(
            dark=self.film([np.zeros(self.shape)] * 8),
            background=self.film([np.ones(self.shape)] * 16),
            sample=self.film([self.hologram(self.suspension()) for _ in range(sample_frames)]),
            grid=FramesWithLength(self.film([grid]), self._rng.normal(period_um, 1e-3 * period_um)),
            stuck=self.film([self.hologram(stuck_um)] * 2),
            sideways=moved(20, (0.8, -0.6, 0)),
            axial=moved(30, (0, 0, DECLARED.sample.medium_index)),
        )
