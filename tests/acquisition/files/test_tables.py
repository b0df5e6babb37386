"""Text files as spreadsheets and Windows editors save them."""

import numpy as np
import pandas as pd
import pytest

from holoflow.recording import table
from holoflow.recording.imports import read_table
from holoflow.rig import Calibration, HoloflowError, Rig

PLAIN = "frame,time_s,particle,x_um,y_um,z_um\n0,0,0,1.5,2,30.25\n0,0,1,4,5.5,60\n1,0.05,0,2.5,2,30.5\n"


def read(path, text):
    path.write_bytes(text.encode())
    return table(read_table(path))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").replace(".", ","),
        "sep=;\r\n" + PLAIN.replace(",", ";").replace(".", ","),
        "Run 4, 1 µm beads\n\n" + PLAIN,
        PLAIN.replace(",", ", ").upper(),
        "\ufeff" + PLAIN.replace("\n", "\r\n") + ",,,,,\r\n",
    ],
)
def test_a_table_reads_the_same_from_a_spreadsheet(tmp_path, text):
    found = read(tmp_path / "a.csv", text)
    pd.testing.assert_frame_equal(found, read(tmp_path / "plain.csv", PLAIN))
    assert list(found["z_um"]) == [30.25, 60, 30.5]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,0.05,0,2.5,2,30.5", "particle 0 has several rows in frame 1"),
        ("1.5,0.05,1,2,2,2", "frame has the value '1.5', not a whole number"),
        ("2,0.1,1,#DIV/0!,2,2", "x_um has the value '#DIV/0!'"),
        ("2,0.1,1,2,,2", "y_um has a value that is missing"),
    ],
)
def test_a_bad_row_is_refused_by_cause(tmp_path, row, cause):
    with pytest.raises(HoloflowError, match=cause):
        read(tmp_path / "a.csv", PLAIN + row)


def test_a_rig_and_its_calibration_survive_notepad(tmp_path, small_rig):
    calibration = Calibration.blank(small_rig, np.ones((4, 6), "u2"))
    texts = {"rig.toml": f'calibration = "a.json"  # in µm\n{small_rig.to_toml()}', "a.json": calibration.to_json()}
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Rig.load(tmp_path / "rig.toml") == small_rig.model_copy(update={"calibration": calibration})
