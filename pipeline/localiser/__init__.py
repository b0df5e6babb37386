"""From a frame to its particles: background, proposals, the model fit and self-calibration."""

from .detect.detectors import Detector, one_look, open_detector
from .detect.network_inputs import NetworkInputs, gather_network_inputs
from .detect.peaks import Detect
from .estimate.first_estimate import FEW_PARTICLES, typical_particles
from .estimate.mean_particle import MeanParticle, measure, nearest_sphere
from .estimate.rig import busiest_windows
from .fit.crowding import is_crowded
from .fit.gauss_newton import Fit
from .fit.message_passing import cleared
from .fit.neighbours import suppress_non_maxima
from .fit.operators import Operators, check_size
from .fit.rounds import fit_frame
from .localiser import Localiser, one_blas_thread
from .preprocess.calibrated import filled_in, pattern_overlap
from .preprocess.flat_field import DARK, FlatField, smooth_background
from .preprocess.lighting import saturated_share
from .quality.candidates import REPORTED

__all__ = [
    "DARK",
    "FEW_PARTICLES",
    "REPORTED",
    "Detect",
    "Detector",
    "Fit",
    "FlatField",
    "Localiser",
    "MeanParticle",
    "NetworkInputs",
    "Operators",
    "busiest_windows",
    "check_size",
    "cleared",
    "filled_in",
    "fit_frame",
    "gather_network_inputs",
    "is_crowded",
    "measure",
    "nearest_sphere",
    "one_blas_thread",
    "one_look",
    "open_detector",
    "pattern_overlap",
    "saturated_share",
    "smooth_background",
    "suppress_non_maxima",
    "typical_particles",
]
