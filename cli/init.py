"""`holoflow init`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

RIG_FILE = """\
# A holoflow rig. Lengths are in micrometres. Replace these values with those of your rig.
version = 1

# What `holoflow calibrate` wrote, relative to this file. This line must stay above the first [table].
# calibration = "calibration.json"

[optics]
wavelength_um = 0.6328        # of the laser, in vacuum
numerical_aperture = 0.4      # as engraved on the objective
magnification = 20            # from the sample to the sensor, with your tube lens
# source_distance_um = 20000  # the z of a pinhole or fibre, if the beam spreads from one
# spherical_aberration_rad = 0.0  # the pupil's phase at its rim; measured or estimated when absent

[camera]
pixel_pitch_um = 3.45         # on the sensor; add binning = 2 if the camera bins 2 x 2
# frame_rate_hz = 30          # sets a live camera, and times the files that have no clock of their own
# exposure_s = 0.001          # a live camera keeps its own when absent
# serial = 12345678           # which camera, where several are plugged in

[sample]
medium_index = 1.33           # water
# The depths to search: from the focal plane towards the laser, measured in the medium.
z_min_um = 3
z_max_um = 503

# Measured or estimated from the frames when absent. Leave it out for a mixture.
# [particle]
# diameter_um = 1.0
# index = 1.59                # polystyrene; silica is about 1.43

# Weights from `holoflow train`, relative to this file, in place of the shipped ones.
# [network]
# weights = "mine.safetensors"

# What `--camera simulated` shows.
# [simulation]
# rows = 512
# columns = 512
# particles = 40              # in view, on average
# flow = "poiseuille"         # or "pipe", "duct", "shear", "vortex" or "still"
# speed_um_s = 20
# seed = 0
"""


def init(path: Annotated[Path, Argument(metavar="[FILE]", help="The file to make.")] = Path("rig.toml")) -> None:
    """Write a commented rig file to edit."""
    from ..recording import new_file

    with new_file(path) as draft:
        draft.write_text(RIG_FILE, encoding="utf-8")
    print(f"Wrote {path}. Put your rig's values in it, then try: holoflow live --rig {path}")
