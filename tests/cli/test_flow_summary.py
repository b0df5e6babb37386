"""The window and a run's closing line count as `holoflow analyze` does."""

import re
import time
from dataclasses import replace

import numpy as np
import pytest

from holoflow.cli.flow_summary import FlowSummary
from holoflow.monitor.history import History
from holoflow.pipeline.flow import Tracker
from holoflow.pipeline.flow.products import view_um
from holoflow.rig import ERROR, POSITION, VELOCITY, Event, Rig, Setup, vectors
from tests.support.channel_flows import HALF_UM, PEAK, pipe

RIG = """
optics = {wavelength_um = 0.6328, numerical_aperture = 0.4, magnification = 1}
camera = {pixel_pitch_um = 1.6}
sample = {medium_index = 1.33, z_min_um = 0, z_max_um = 150}
"""


def test_the_window_and_the_summary_agree_on_a_pipe_with_skipped_frames():
    rig, history, tracker, counts = Rig.from_toml(RIG), History(), Tracker(), []
    with FlowSummary() as summary:
        summary.take(Setup(0, rig, np.ones((100, 100)), "given", True, "CPU", []))
        for found in pipe().frames(40):
            rows = found.particles
            if found.frame % 3 == 0:
                found = replace(found, particles=rows[:0], explained=np.nan, note="It was skipped live.")
            else:
                _, velocity = tracker.update(found.time_s, vectors(rows, POSITION), vectors(rows, ERROR))
                rows[list(VELOCITY)] = [tuple(each) for each in velocity]
                counts.append(len(rows))
            summary.take(found)
            history.add(found)
    concentration, speed, peak = (float(each.replace(",", "")) for each in re.findall(r"\d[\d,.]*", summary.line()))
    assert concentration == pytest.approx(np.mean(counts) / (np.pi * HALF_UM**2 * 160e-9), rel=0.02)
    assert peak == pytest.approx(PEAK, rel=0.01)
    _, count, shown_speed = history.trend()[2:].mean(0)
    deadline = time.monotonic() + 60
    while np.isnan(volume_ul := history.volume_ul(view_um(rig, (100, 100)))):  # it is surveyed in a thread
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert count / volume_ul == pytest.approx(concentration, rel=0.05)
    assert shown_speed == pytest.approx(speed, rel=0.03)


def test_the_summary_begins_afresh_when_the_region_moves():
    rig = Rig.from_toml(RIG)
    with FlowSummary() as summary:
        for found in pipe().frames(4):
            summary.take(Event(found.frame, "camera", "", {"region": [8 * (found.frame == 3), 0, 100, 100]}))
            summary.take(Setup(found.frame, rig, np.ones((100, 100)), "given", True, "CPU", []))
            summary.take(found)
    assert summary.line() is None  # one frame has no steps
