"""Exports, each read back by the tool that it is for, and `holoflow analyze`."""

import errno
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trackpy
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkRectilinearGridReader

from holoflow.cli import main
from holoflow.pipeline.flow.products import analyze
from holoflow.recording import exports, table, write_csv, write_recording
from holoflow.recording.imports import read_table
from holoflow.rig import POSITION, VELOCITY, Event, Frame, HoloflowError, Rig, Setup
from tests.support.point_flows import RATE_HZ, Suspension, poiseuille, tracked

RIG = """
optics = {wavelength_um = 0.6328, numerical_aperture = 0.4, magnification = 1}
camera = {pixel_pitch_um = 17.7}
sample = {medium_index = 1.33, z_min_um = 0, z_max_um = 500}
"""


@pytest.fixture(scope="module")
def detections():
    # Pixel (0, 0) is centred on the origin, so the view starts half a pixel before it.
    frames = Suspension(poiseuille(6), 200, stuck=5).frames(30, lost=[7])
    return list(tracked(seen._replace(xyz_um=seen.xyz_um - [8.85, 8.85, 0]) for seen in frames))


@pytest.fixture(scope="module")
def recording(detections, tmp_path_factory):
    path = tmp_path_factory.mktemp("flow") / "run.h5"
    pairs = ((Frame(found.frame, found.time_s, np.zeros((10, 10), np.uint8)), found) for found in detections)
    write_recording(path, Rig.from_toml(RIG), (record for pair in pairs for record in pair))
    return path


@pytest.fixture
def holoflow(monkeypatch, capsys, tmp_path):
    """Runs a command in a new folder, and returns its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["holoflow", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def read_vtk(reader, path):
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def test_parquet_holds_the_table(holoflow, recording, detections):
    assert holoflow("export", recording, "-o", "run.parquet")[0] == 0
    pd.testing.assert_frame_equal(pd.read_parquet("run.parquet"), table(detections))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # about how trackpy calls pandas
def test_trackpy_takes_its_table_as_it_is(holoflow, recording):
    assert holoflow("export", recording, "--layout", "trackpy", "-o", "run.csv")[0] == 0
    tracks = trackpy.filter_stubs(pd.read_csv("run.csv"), 10)
    msd = trackpy.emsd(tracks, mpp=1, fps=RATE_HZ, max_lagtime=3, pos_columns=["y"])
    assert np.diff(msd).mean() == pytest.approx(0.17**2, rel=0.15)
    assert trackpy.compute_drift(tracks)["x"].diff().median() == pytest.approx(4, rel=0.15)


def test_napari_layout_is_by_track_then_frame_with_depth_first(holoflow, recording, detections):
    assert holoflow("export", recording, "--layout", "napari", "-o", "run.csv")[0] == 0
    expected = table(detections).sort_values(["particle", "frame"])[["particle", "frame", "z_um", "y_um", "x_um"]]
    np.testing.assert_allclose(np.loadtxt("run.csv", delimiter=",", skiprows=1), expected, rtol=1e-6)


def test_vtk_reads_each_track_as_a_line(holoflow, recording, detections):
    assert holoflow("export", recording, "-o", "run.vtk")[0] == 0
    data, found = read_vtk(vtkPolyDataReader(), "run.vtk"), table(detections)
    np.testing.assert_array_equal(vtk_to_numpy(data.GetPoints().GetData()), found[list(POSITION)])
    np.testing.assert_array_equal(vtk_to_numpy(data.GetPointData().GetVectors()), found[list(VELOCITY)])
    for name in ("particle", "time_s", "confidence"):
        np.testing.assert_array_equal(vtk_to_numpy(data.GetPointData().GetArray(name)), found[name])
    cells = []
    for number in range(data.GetNumberOfCells()):
        cell = data.GetCell(number)
        cells.append([cell.GetPointId(point) for point in range(cell.GetNumberOfPoints())])
    assert sorted(cells) == sorted(rows.tolist() for rows in found.groupby("particle").indices.values())


def test_exports_of_no_particles_still_open(detections, tmp_path):
    empty = [replace(detections[0], particles=detections[0].particles[:0], time_s=None)]
    exports.write_parquet(tmp_path / "a.parquet", empty)
    exports.write_napari(tmp_path / "a.csv", empty)
    exports.write_vtk_tracks(tmp_path / "a.vtk", empty)
    assert len(pd.read_parquet(tmp_path / "a.parquet")) == len(pd.read_csv(tmp_path / "a.csv")) == 0
    assert read_vtk(vtkPolyDataReader(), tmp_path / "a.vtk").GetNumberOfPoints() == 0


@pytest.mark.parametrize(("name", "write"), [("a.csv", write_csv), ("a.parquet", exports.write_parquet)])
@pytest.mark.parametrize("timed", [True, False])
def test_tables_read_back_whole_across_parts(name, write, timed, detections, tmp_path, monkeypatch):
    monkeypatch.setattr("holoflow.recording.imports.BATCH_ROWS", 333)
    written = [replace(found, time_s=found.time_s if timed else None, explained=np.nan) for found in detections]
    write(tmp_path / name, written)
    read = list(read_table(tmp_path / name))
    assert len(read) == len(written)
    pd.testing.assert_frame_equal(table(read), table(written))


def test_analyze_writes_tables_a_field_and_a_page(holoflow, recording, tmp_path):
    status, said = holoflow("analyze", recording, "-o", "flow", "--cells", 3, 4, 5, "--time", 0.1, 0.8, "--z", 0, 450)
    assert status == 0
    assert "parabolic" in said
    summary = pd.read_csv("flow/summary.csv", index_col="quantity")["value"]
    assert summary["peak_speed_um_s"] == pytest.approx(180, rel=0.005)
    assert summary["concentration_per_ul"] == pytest.approx(200 / (177 * 177 * 500e-9), rel=0.15)
    assert summary["frames"] == 21
    assert "Depth z (µm)" in (tmp_path / "flow/figures/section.svg").read_text(encoding="utf-8")
    assert pd.read_csv("flow/tracks.csv")["speed_um_s"].max() == pytest.approx(180, rel=0.1)
    assert (tmp_path / "flow/flow.png").read_bytes().startswith(b"\x89PNG")
    field, grid = pd.read_csv("flow/field.csv"), read_vtk(vtkRectilinearGridReader(), "flow/field.vtk")
    np.testing.assert_allclose([grid.GetPoint(row) for row in range(60)], field[list(POSITION)])
    np.testing.assert_allclose(vtk_to_numpy(grid.GetPointData().GetVectors()), field[list(VELOCITY)], rtol=1e-6)
    np.testing.assert_array_equal(vtk_to_numpy(grid.GetPointData().GetArray("steps")), field["steps"])


def test_a_table_gives_what_its_recording_gives(recording, detections, tmp_path):
    table(detections).to_csv(tmp_path / "found.csv")
    from_table, from_recording = analyze(tmp_path / "found.csv").summary, analyze(recording).summary
    for name in ("peak_speed_um_s", "diffusion_um2_s", "concentration_per_ul", "stuck_beads"):
        assert from_table[name].value == pytest.approx(from_recording[name].value, rel=0.01)


def test_a_full_disk_leaves_no_folder(recording, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("holoflow.pipeline.flow.products.figures.save_figures", fail)
    with pytest.raises(HoloflowError, match="No space left"):
        analyze(recording, span=(0, 0.1)).write(tmp_path / "flow")
    assert not list(tmp_path.iterdir())


def with_regions(path, detections, regions):
    """A recording in which the camera takes each region, in pixels, from its frame on."""
    rig, records = Rig.from_toml(RIG), []
    for found in detections:
        if found.frame in regions:
            x, y, columns, rows = regions[found.frame]
            records.append(Event(found.frame, "camera", "Camera settings", {"region": [x, y, columns, rows]}))
        particles = found.particles.copy()
        for name, origin, size in (("x_um", x, columns), ("y_um", y, rows)):
            particles[name] -= origin * rig.pixel_um
            particles = particles[abs(particles[name] / rig.pixel_um + 0.5 - size / 2) < size / 2]
        records += [
            Frame(found.frame, found.time_s, np.zeros((rows, columns), np.uint8)),
            replace(found, particles=particles),
        ]
    write_recording(path, rig, records)
    return path


def test_after_a_change_of_region_positions_share_one_origin_and_one_volume(recording, detections, tmp_path):
    path = with_regions(tmp_path / "run.h5", detections, {0: (0, 0, 10, 10), 12: (3, 2, 6, 7)})
    report = analyze(path)
    same = analyze(recording, region_um=[(2.5 * 17.7, 8.5 * 17.7), (1.5 * 17.7, 8.5 * 17.7), (0, 500)])
    assert report.summary["concentration_per_ul"].value == pytest.approx(
        same.summary["concentration_per_ul"].value, rel=0.01
    )
    np.testing.assert_allclose(report.field[list(POSITION)], same.field[list(POSITION)])
    assert report.tracks["speed_um_s"].max() < 200
    assert any("region changes at the time 0.4" in note for note in report.notes)
    later = analyze(path, span=(0.5, 1)).summary["concentration_per_ul"]
    assert later.value == pytest.approx(200 / (177 * 177 * 500e-9), abs=2 * later.error)
    with pytest.raises(HoloflowError, match="no part of the sample is seen throughout"):
        analyze(with_regions(tmp_path / "apart.h5", detections, {0: (0, 0, 4, 10), 12: (5, 0, 4, 10)}))


def test_the_localisers_notes_reach_the_report_and_frames_it_gave_up_on_are_not_empty(detections, tmp_path):
    rig = Rig.from_toml(RIG)
    records = [Setup(0, rig, np.ones((10, 10)), "given", True, "CPU", ["The depths are mirrored."])]
    records.append(Event(0, "input", "The video's own clock was used."))
    for found in detections[:12]:
        records.append(Frame(found.frame, found.time_s, np.zeros((10, 10), np.uint8)))
        if found.frame != 3:
            records.append(
                replace(found, particles=found.particles[:0], note="The frame is blank.") if found.frame > 9 else found
            )
    write_recording(tmp_path / "run.h5", rig, records)
    report = analyze(tmp_path / "run.h5")
    notes = " ".join(report.notes)
    assert all(
        words in notes for words in ("mirrored", "own clock", "Frame 10: The frame is blank", "1 frames were never")
    )
    assert report.summary["frames"].value == 8
    assert report.summary["particles"].value == pytest.approx(205, rel=0.1)


def test_a_sparse_table_has_its_empty_frames(tmp_path):
    rows = [f"{frame},{frame // 10},{frame % 10},1,5" for frame in range(43) if frame % 10 < 3]
    (tmp_path / "few.csv").write_text("\n".join(["frame,particle,x_um,y_um,z_um", *rows]))
    assert analyze(tmp_path / "few.csv").summary["particles"].value == pytest.approx(15 / 43)


def test_the_least_table_with_no_times_gets_a_page(holoflow, tmp_path):
    (tmp_path / "two.csv").write_text("frame,particle,x_um,y_um,z_um\n0,0,1,1,5\n1,0,2,1,5\n")
    status, said = holoflow("analyze", "two.csv", "--cells", 1, 1, 1, "--figures", "none", "--smooth", 3)
    assert (status, "mean_vx_um_frame" in said) == (0, True)
    assert (tmp_path / "two-flow/flow.png").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--time", 5, 6], "runs from 0 to 0.966667"),
        (["--z", 600, 700], "z runs from 0 to 500"),
        (["--x", 50, 20], "region holds nothing"),
        (["--cells", 0, 1, 1], "at least 1 cell"),
        (["--period", 0], "positive time"),
        (["-o", "."], "exists"),
        (["--channel", "tube"], "slot, a pipe or a rectangle"),
        (["--channel-depth-um", 50], "needs its shape"),
        (["--smooth", 4], "odd number"),
        (["--figures", "gif"], "svg, pdf or none"),
    ],
)
def test_bad_options_get_one_line(holoflow, recording, tmp_path, options, cause):
    status, said = holoflow("analyze", recording, "-o", "flow", *options)
    assert (status, said.count("\n"), list(tmp_path.iterdir())) == (1, 1, [])
    assert cause in said


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", None, "No such file"),
        ("a.csv", "", "Cannot read"),
        ("a.csv", "frame,particle,x_um,y_um,z_um\n", "holds no particles"),
        ("a.csv", "frame,x_um,y_um,z_um\n0,1,1,1\n", "no column particle"),
        ("a.csv", "frame,particle,x_um,y_um,z_um\n0,0,1,,1\n", "y_um has a value that is missing"),
        ("a.csv", "frame,particle,x_um,y_um,z_um\n0,0,1,one,1\n", "y_um has the value 'one'"),
        ("a.csv", "frame,particle,x_um,y_um,z_um\n1,0,1,1,1\n0,0,1,1,1\n", "sort the table by frame"),
        ("a.csv", "frame,time_s,particle,x_um,y_um,z_um\n0,,0,1,1,1\n1,0.1,0,1,1,1\n", "time_s is nan in frame 0"),
        ("a.csv", "frame,time_s,particle,x_um,y_um,z_um\n0,0.1,0,1,1,1\n1,0.1,0,1,1,1\n", "must rise"),
        ("a.csv", "frame|particle|x_um|y_um|z_um\n0|0|1|1|1\n", "first line needs frame,particle,"),
        ("a.parquet", "not Parquet", "Cannot read"),
        ("a.h5", "not HDF5", "Cannot read"),
        ("a.tif", "", "must end in"),
    ],
)
def test_bad_input_gets_one_line(holoflow, tmp_path, name, text, cause):
    if text is not None:
        (tmp_path / name).write_text(text)
    status, said = holoflow("analyze", name)
    assert (status, said.count("\n")) == (1, 1)
    assert cause in said


@pytest.mark.parametrize("options", [["-o", "a.xlsx"], ["-o", "a.vtk", "--layout", "napari"]])
def test_an_export_of_no_known_form_is_refused(holoflow, recording, options):
    status, said = holoflow("export", recording, *options)
    assert (status, said.count("\n"), "must end in" in said) == (1, 1, True)
