"""Files that hold more than one film, and the times that files carry."""

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile

from holoflow.acquisition.files import open_inputs
from holoflow.rig import HoloflowError


def test_a_dataset_is_asked_for_only_when_several_could_be_meant(tmp_path, pictures, play, small_rig):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["entry/holograms"], file["entry/empty"] = pictures, pictures[0]
    scipy.io.savemat(tmp_path / "scan.mat", {"holograms": np.moveaxis(pictures, 0, -1), "empty": pictures[0]})
    for path in (f"{tmp_path}/scan.h5:/entry/", f"{tmp_path}/scan.mat:"):
        with pytest.raises(HoloflowError, match=r"several datasets could be meant.*/holograms"):
            play(path.rpartition(":")[0])
        with pytest.raises(HoloflowError, match=r"no pictures at \S*/absent.*/empty"):
            play(f"{path}absent")
        with open_inputs(f"{path}holograms", small_rig, background=f"{path}empty") as inputs:
            np.testing.assert_array_equal([frame.pixels for frame in inputs.film], pictures)
            np.testing.assert_array_equal(inputs.background, pictures[0])


def test_a_choice_applies_to_each_file_of_a_folder(tmp_path, pictures, play):
    for at, picture in enumerate(pictures):
        scipy.io.savemat(tmp_path / f"shot{at}.mat", {"holo": picture, "empty": pictures[0]})
    np.testing.assert_array_equal(play(f"{tmp_path}:holo").pixels, pictures)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {"shaped": True}], ids=str)
def test_channels_and_slices_are_never_taken_for_frames(tmp_path, pictures, play, kind):
    hyperstack = np.zeros((6, 3, 2, 18, 32), "u1")
    hyperstack[:, 2, 1] = pictures
    tifffile.imwrite(path := tmp_path / "a.tif", hyperstack, metadata={"axes": "TZCYX"}, **kind)
    for choice, cause in {"": r"3 slices.*:z1 to :z3", ":z3": r"2 channels.*:z3c1", ":z3c3": "2 channels"}.items():
        with pytest.raises(HoloflowError, match=cause):
            play(f"{path}{choice}")
    np.testing.assert_array_equal(play(f"{path}:z3c2").pixels, pictures)


def test_stage_positions_are_kept_apart(tmp_path, pictures, play):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for each in (255 - pictures, pictures):
            file.write(each, metadata={"axes": "TYX"})
    with pytest.raises(HoloflowError, match="2 positions"):
        play(path)
    np.testing.assert_array_equal(play(f"{path}:p2").pixels, pictures)


def test_ome_time_stamps_are_those_of_the_chosen_channel(tmp_path, pictures, play):
    stamps_ms = np.array([0, 10, 20, 40, 50, 61.0])[:, None] + [0, 3]
    planes = {"DeltaT": stamps_ms.ravel().tolist(), "DeltaTUnit": ["ms"] * 12}
    hyperstack = np.stack([pictures, pictures], axis=1)
    tifffile.imwrite(tmp_path / "a.ome.tif", hyperstack, metadata={"axes": "TCYX", "Plane": planes})
    played = play(tmp_path / "a.ome.tif:c2")
    assert played.times_s == pytest.approx(stamps_ms[:, 1] / 1000)
    assert played.notes == ["The file has 100 frames a second and the rig 20: its time stamps are used"]


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TYX", "finterval": 4, "tunit": "ms"}},
        {"ome": True, "metadata": {"axes": "TYX", "TimeIncrement": 0.004}},
    ],
)
def test_a_stated_interval_counts_where_the_rig_has_no_rate(tmp_path, pictures, play, untimed_rig, options):
    tifffile.imwrite(tmp_path / "a.tif", pictures, **options)
    assert play(tmp_path / "a.tif", untimed_rig).times_s == pytest.approx(np.arange(6) * 0.004)
    assert play(tmp_path / "a.tif").times_s == pytest.approx(np.arange(6) / 20)


@pytest.fixture
def ome_set(tmp_path, pictures):
    """Three files of two frames, each of which describes all three."""
    names = ["run.ome.tif", "run_1.ome.tif", "run_2.ome.tif"]
    planes = "".join(
        f'<TiffData FirstT="{2 * at}" IFD="0" PlaneCount="2"><UUID FileName="{name}">urn:uuid:{at}</UUID></TiffData>'
        for at, name in enumerate(names)
    )
    for at, name in enumerate(names):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{at}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" SizeX="32" SizeY="18" '
            f'SizeC="1" SizeZ="1" SizeT="6"><Channel ID="Channel:0" SamplesPerPixel="1"/>{planes}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(tmp_path / name, pictures[2 * at :][:2], description=xml, metadata=None)
    return [tmp_path / name for name in names]


def test_an_ome_set_counts_each_frame_once(tmp_path, ome_set, pictures, play):
    for source in (tmp_path, ome_set, ome_set[1]):
        np.testing.assert_array_equal(play(source).pixels, pictures)


def test_a_renamed_ome_set_is_read_file_by_file(tmp_path, ome_set, pictures, play):
    for path in ome_set:
        path.rename(path.with_name(f"beads_{path.name}"))
    played = play(tmp_path)
    assert played.numbers == list(range(6))
    np.testing.assert_array_equal(played.pixels, pictures)


def test_a_missing_file_of_an_ome_set_is_lost_frames(tmp_path, ome_set, play):
    ome_set[1].unlink()
    played = play(tmp_path)
    assert (played.numbers, played.lost) == ([0, 1, 4, 5], [2, 3])


def test_every_file_of_an_ome_set_counts_as_input(ome_set, small_rig):
    with open_inputs(ome_set[0], small_rig) as inputs:
        assert inputs.film.files == set(ome_set)


def test_an_absurd_count_of_frames_is_refused_before_it_takes_memory(tmp_path, play):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("frames", (2 * 10**9, 32, 32), "u1", chunks=(1, 32, 32))
    with pytest.raises(HoloflowError, match="2,000,000,000 frames is past the limit"):
        play(tmp_path / "huge.h5")
