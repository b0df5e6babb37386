"""`holoflow demo`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..rig import Camera, Optics, Particle, Rig, Sample, Simulation
from .options import DeviceOption, NoMonitor, RecordTo

# Small enough that two CPU cores both simulate and localise it at the camera's rate.
DEMO_RIG = Rig(
    optics=Optics(wavelength_um=0.6328, numerical_aperture=0.4, magnification=10),
    camera=Camera(pixel_pitch_um=3.45, frame_rate_hz=10, exposure_s=0.001),
    sample=Sample(medium_index=1.33, z_min_um=10, z_max_um=90),
    particle=Particle(diameter_um=1.0, index=1.59),
    simulation=Simulation(rows=256, columns=256, particles=30, flow="poiseuille", speed_um_s=20),
)


def demo(
    frames: Annotated[int, Option(min=1, help="Stop after this many frames.")] = 200,
    no_monitor: NoMonitor = False,
    output: RecordTo = None,
    device: DeviceOption = "auto",
) -> None:
    """Track a simulated flow live, and score the result."""
    from ..pipeline.live import Plan
    from .running import run
    from .scorecard import Scorecard

    card = Scorecard(DEMO_RIG)
    plan = Plan(rig=DEMO_RIG, camera="simulated", frames=frames, output=output, device=device, monitor=not no_monitor)
    was_shown = run(plan, frames, card.take)
    if not card.last:
        return
    print(card)
    if not was_shown:
        from ..monitor import unused_path
        from ..monitor.picture import save_picture

        path = unused_path(Path(), "holoflow-demo")
        save_picture(path, *card.last, DEMO_RIG)
        print(f"Saved a picture of the last frame as {path}")
