"""What kind of flow this is, and its direction, peak speed, flow rate and wall shear rate where it has them."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..motion import FlowField
from ..statistics import REPLICATES, Estimate
from ..steps import Steps
from .axis import Axis, find_direction
from .fluid import Fluid, find_fluid
from .forms import FormName, fit_forms
from .frequency import Cycle, find_cycle
from .profile import Profile, SpeedSamples, SplineFit, dimensions, fit_spline, replicated
from .section import Channel, Section, Speed
from .unsteady import fluctuation

LEAST_TRACKS = 8
MOST_STEPS = 80_000  # for the profile, whose errors are then near one part in ten thousand
NO_MEAN = 0.03  # an oscillation whose mean is under this share of its rms has none worth a profile
STRAY = 1.15  # a step beyond this multiple of the section is a ghost, which a spline would bend to
SPLINE_BIAS = 0.002  # smoothing and unseen corners cost this share in a triangular channel, whose flow is known
# The shear rate varies around a duct, and few tracks test the form where it is highest. A duct whose corners are
# rounded by a sixth of its depth can pass for a rectangle, and miss by about this share.
DUCT_SHEAR_DOUBT = 0.004
TRACER_UM = 1.0  # the diameter that is assumed where none is measured

Kind = Literal["unknown", "still", "mixed", "swimming", "oscillating", "slip", "parallel"] | FormName
NOTES: dict[Kind, str] = {
    "unknown": "There are too few tracks to tell what kind of flow this is.",
    "still": "No sideways flow stands out from the noise.",
    "mixed": "The flow has no one direction, so it has no peak speed, flow rate or wall shear rate: see the field.",
    "swimming": "The particles move on their own, each its own way: see the tracks.",
    "oscillating": "The flow swings to and fro with no mean: see the time series and the phases.",
    "uniform": "The speed is the same everywhere seen, so no wall shear rate can be given.",
    "shear": "The speed is linear in depth. Peak speed and flow rate are for the depths that particles fill.",
    "parabolic": "The profile is Poiseuille's parabola. The walls are where it falls to zero.",
    "pipe": "The profile is Poiseuille's, for a round or elliptical pipe. The wall is where it falls to zero.",
    "duct": "The profile is that of a rectangular duct. The walls are where it falls to zero.",
    "power-law": "The profile is that of a power-law fluid.",
    "slip": "The profile is Poiseuille's but is not zero where the particles end, so the walls are put there "
    "and the fluid slips. If the channel goes on beyond the particles, declare its depth.",
    "parallel": "The flow has one direction, but no classical profile fits it. Its quantities come from a spline, "
    "within the section that the particles fill.",
}


@dataclass(frozen=True)
class ChannelFlow:
    """The fluid and its flow. `spline` assumes no shape, and `profile` is the one behind the quantities."""

    kind: Kind
    fluid: Fluid
    sections: list[Section]  # the best, then its replicates
    quantities: dict[str, Estimate]
    cycle: Cycle | None = None
    spline: Profile | None = None
    profile: Profile | None = None
    remarks: list[str] = field(default_factory=list)

    @property
    def axis(self) -> Axis:
        """The coordinates of the sections and the profiles."""
        return self.fluid.occupancy.axis

    @property
    def mean_speed(self) -> Speed | None:
        """The profile's mean over time, or None unless the flow has one direction."""
        if self.kind == "oscillating":
            return lambda points_um: np.zeros(len(points_um))
        return self.profile and self.profile.speeds[0]

    def notes(self) -> list[str]:
        """Say what was found, and what it rests on."""
        wetted = self.fluid.wetted_share.value
        notes = [NOTES[self.kind]]
        if not self.profile and self.sections[0].is_wall.any():
            notes.append("The walls are taken to be where the particles end.")
        if self.fluid.is_flat:
            notes.append("All particles have one depth, so there is no volume and no concentration.")
        notes += self.remarks
        if wetted < 1:
            notes.append(f"No particle enters {1 - wetted:.1%} of the channel, which counts as solid.")
        return notes


def describe_flow(
    rows: np.ndarray,
    steps: Steps,
    flow: FlowField | None,
    swims: bool,
    bounds_um: np.ndarray,
    in_table: bool,
    declared: Channel | None,
) -> ChannelFlow:
    """Describe the flow of free rows, sorted by track, given their steps and the field that was fitted to those."""

    def without_profile(kind: Kind, axis: Axis | None = None, cycle: Cycle | None = None) -> ChannelFlow:
        fluid = find_fluid(rows, bounds_um, in_table, axis, kind == "still" or axis is not None, declared)
        sections = replicated(fluid.section, declared)
        return ChannelFlow(kind, fluid, sections, dimensions(sections), cycle)

    if swims or not flow or len(np.unique(steps.track)) < LEAST_TRACKS:
        return without_profile("swimming" if swims else "unknown")
    steps = steps.thinned(MOST_STEPS).plausible()
    kind, axis, angle_deg = find_direction(steps, flow)
    velocity = flow.velocity(steps.midpoint_um)
    pattern = velocity if kind == "mixed" else np.broadcast_to(axis.directions[0], velocity.shape)
    cycle = find_cycle(steps, pattern, steps.shift_um - velocity * steps.duration[:, None])
    if kind == "mixed" or (kind == "still" and not cycle):
        return without_profile(kind, cycle=cycle)

    found = without_profile("parallel", axis, cycle)
    steps = axis.local_steps(steps)
    steps = steps.where(found.fluid.section.gauge(steps.midpoint_um[:, 1:]) < STRAY)
    spline, swing = _mean_profile(steps, cycle)
    points_um = spline.samples.points_um
    mean2 = np.mean(spline.speed()(points_um) ** 2) - 4 * spline.freedom / spline.weight.sum()
    if swing and mean2 < NO_MEAN**2 * np.mean(swing(points_um) ** 2):
        sections = replicated(found.fluid.section.with_walls_of(swing), declared)
        found = replace(found, kind="oscillating", sections=sections, quantities=dimensions(sections))
    else:
        diameters_um = rows["diameter_um"][rows["diameter_um"] > 0]
        found = _with_profile(
            found, spline, declared, float(np.median(diameters_um)) if len(diameters_um) else TRACER_UM
        )
        if swing:
            found.remarks.append(
                "The flow varies in time. The summary is of its mean, over whole cycles if it has any."
            )
    found.remarks.extend(_remarks_on_walls(found, declared))
    quantities = found.quantities | {"direction_deg": angle_deg}
    if found.fluid.wetted_share.value < 1:
        found.remarks.append(
            "No flow rate is given, as the section has solid parts: choose one channel with --x and --y."
        )
    if found.fluid.wetted_share.value < 1 or found.fluid.is_flat:
        quantities |= dict.fromkeys(["flow_rate_um2_s", "flow_rate_ul_min", "section_area_um2"], Estimate())
    return replace(found, quantities=quantities)


def _mean_profile(steps: Steps, cycle: Cycle | None) -> tuple[SplineFit, Speed | None]:
    """The spline through the speeds less their fluctuation in time, and the rms of that fluctuation if there is any."""
    spline, swing = fit_spline(SpeedSamples.of(steps)), None
    for _ in range(2):  # the first mean profile is itself disturbed by the fluctuation
        if not (found := fluctuation(steps, spline.speed(), cycle)):
            break
        departure, swing = found
        steady = steps._replace(shift_um=steps.shift_um - np.outer(departure * steps.duration, [1, 0, 0]))
        spline = fit_spline(SpeedSamples.of(steady))
    return spline, swing


def _with_profile(found: ChannelFlow, spline: SplineFit, declared: Channel | None, diameter_um: float) -> ChannelFlow:
    """Take the best form, or else the spline. The errors grow by how far the other forms that pass disagree."""
    free = spline.profile(found.fluid.section, declared)
    forms = fit_forms(spline, found.fluid, declared)
    if not forms:
        quantities = free.quantities() | {"slip_length_um": Estimate()}
        for name in quantities.keys() & {"peak_speed_um_s", "flow_rate_um2_s", "flow_rate_ul_min"}:
            value, error = quantities[name]
            quantities[name] = Estimate(value, float(np.hypot(error, SPLINE_BIAS * value)))
        return replace(found, sections=free.sections, quantities=quantities, spline=free, profile=free)
    (_, best), *others = forms
    profile, slips = best.profile(found.fluid, declared, diameter_um, REPLICATES)
    rivals = [
        (chance, fit.profile(found.fluid, declared, diameter_um, 0)[0]) for chance, fit in others if chance > 1e-3
    ]
    rivals += [(1.0, Profile(free.speeds[:1], profile.sections[:1]))] if best.excess else []
    rival_quantities = [(chance, rival.quantities()) for chance, rival in rivals]
    quantities = {}
    for name, (value, error) in profile.quantities().items():
        doubt = np.nansum(
            [chance * (each[name].value - value) ** 2 for chance, each in rival_quantities if name in each]
        )
        quantities[name] = Estimate(value, float(np.sqrt(error**2 + doubt)))
    if best.form.name == "duct":
        value, error = quantities["wall_shear_rate_per_s"]
        quantities["wall_shear_rate_per_s"] = Estimate(value, float(np.hypot(error, DUCT_SHEAR_DOUBT * value)))
    quantities["power_law_index"] = best.power_law_index()
    absent = [] if slips else ["slip_length_um"]
    absent += ["wall_shear_rate_per_s"] if best.form.name == "uniform" else []
    if best.form.name == "shear":  # its section has walls only for the sake of the shear rate
        absent += list(dimensions(profile.sections).keys() - found.quantities.keys())
    quantities |= dict.fromkeys(absent, Estimate())
    kind = "slip" if slips and best.form.name != "power-law" else best.form.name
    return replace(found, kind=kind, sections=profile.sections, quantities=quantities, spline=free, profile=profile)


def _remarks_on_walls(found: ChannelFlow, declared: Channel | None) -> list[str]:
    section, occupancy = found.sections[0], found.fluid.occupancy
    (near_um, far_um), (least_um, most_um) = section.chord(1)[0], occupancy.extent_um[2]
    remarks = []
    if max(least_um - near_um, far_um - most_um) > 0.02 * (far_um - near_um):
        remarks.append("A wall lies outside the depths seen, so it is extrapolated, and so is the flow rate.")
    if declared and (outside := np.mean(section.gauge(occupancy.points_um[::16]) > 1.05)) > 0.02:
        remarks.append(f"{outside:.0%} of the particles lie outside the declared channel: check its shape and size.")
    return remarks
