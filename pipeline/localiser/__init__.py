"""From a frame to its particles: background, proposals, the model fit and self-calibration."""

from .evidence import gather_evidence
from .instrument import Instrument
from .localiser import Localiser

__all__ = ["Instrument", "Localiser", "gather_evidence"]
