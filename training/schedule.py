"""How long a network trains, and how fast it learns."""

import math
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ..rig.toml_file import Table


class Schedule(Table):
    """The number of steps, the learning rate and how it decays, and the regularisation."""

    steps: PositiveInt
    rate: PositiveFloat
    validate_every: PositiveInt = 1000
    decay: Literal["none", "cosine", "plateau"] = "none"
    warm_up_steps: NonNegativeInt = 0
    patience: PositiveInt = 5  # validations without gain, after which "plateau" divides the rate by 10
    stop_after: PositiveInt | None = None  # validations without gain
    least_rate: NonNegativeFloat = 0.0
    weight_decay: NonNegativeFloat = 0.0  # as in AdamW
    l2: NonNegativeFloat = 0.0  # the weight of the parameters' squares in the loss
    mixed_precision: bool = True  # on GPUs that have bfloat16
    seed: NonNegativeInt = 0

    def rate_at(self, step: int, plateaus: int) -> float:
        """Return the learning rate. It has no state of its own, so a resumed run gets exactly the same."""
        share = {"none": 1, "cosine": (1 + math.cos(math.pi * step / self.steps)) / 2, "plateau": 0.1**plateaus}
        return max(self.rate * share[self.decay], self.least_rate) * min((step + 1) / (self.warm_up_steps + 1), 1)
