import pandas as pd
import pytest

from holoflow.recording import new_file, table, tables, write_csv
from holoflow.rig import FIGURES, HoloflowError


def test_columns(random_detections):
    found = table([random_detections(4, 2, 0.1), random_detections(5, 0, 0.2), random_detections(6, 1, 0.3)])
    assert list(found)[:7] == ["frame", "time_s", "particle", "x_um", "y_um", "z_um", "vx_um_s"]
    assert tuple(found)[-len(FIGURES) :] == FIGURES
    assert found[["frame", "time_s"]].to_numpy().tolist() == [[4, 0.1], [4, 0.1], [6, 0.3]]
    assert list(table([])) == list(found)


def test_speeds_are_per_frame_without_times(random_detections):
    found = table([random_detections(0, 2, None)])
    assert found["time_s"].isna().all()
    assert [name for name in found if name.startswith("v")] == ["vx_um_frame", "vy_um_frame", "vz_um_frame"]


def test_a_long_table_is_streamed_in_parts(tmp_path, random_detections):
    frames = [random_detections(number, 20_000, number / 8) for number in range(4)]
    assert [len(part) for part in tables(frames)] == [60_000, 20_000]
    write_csv(tmp_path / "found.csv", iter(frames))
    whole = table(frames)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "found.csv", dtype=dict(whole.dtypes)), whole)


def test_a_failure_leaves_nothing(tmp_path, random_detections):
    def failing():
        yield from (random_detections(number, 50_000) for number in range(2))
        raise HoloflowError("a bad frame")

    with pytest.raises(HoloflowError, match="a bad frame"):
        write_csv(tmp_path / "found.csv", failing())
    assert not list(tmp_path.iterdir())


def test_a_file_made_meanwhile_is_kept(tmp_path):
    def race():
        with new_file(tmp_path / "found.csv") as draft:
            draft.write_text("ours")
            (tmp_path / "found.csv").write_text("theirs")

    with pytest.raises(HoloflowError, match="exists"):
        race()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_a_folder_gets_its_name_only_when_it_is_whole(tmp_path):
    def write(fails):
        with new_file(tmp_path / "results") as folder:
            folder.mkdir()
            (folder / "first.csv").write_text("1")
            if fails:
                raise OSError(28, "No space left on device")

    with pytest.raises(HoloflowError, match="No space left"):
        write(fails=True)
    assert not list(tmp_path.iterdir())
    write(fails=False)
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["results", "first.csv"]
