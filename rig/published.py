"""The rig of the published DSN study, on which the benchmarks and the examples are run."""

from .description import Camera, Optics, Particle, Rig, Sample, Simulation

PUBLISHED_SHAPE = (1024, 1024)
PUBLISHED_BEADS = (250, 500, 1000, 2000)  # in view
PUBLISHED_RIG = Rig(
    optics=Optics(wavelength_um=0.6328, numerical_aperture=0.4, magnification=20),
    camera=Camera(pixel_pitch_um=3.45, frame_rate_hz=30),
    sample=Sample(medium_index=1.33, z_min_um=3, z_max_um=503),
    particle=Particle(diameter_um=1.0, index=1.59),
    simulation=Simulation(rows=PUBLISHED_SHAPE[0], columns=PUBLISHED_SHAPE[1], particles=500, speed_um_s=360),
)
