"""The rig file."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holoflow.rig import HoloflowError, Rig
from tests.support.samples import PUBLISHED

TEXT = PUBLISHED.to_toml()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(wavelength_um=st.floats(0.1, 20), z_min_um=st.floats(-1e4, 500), exposure_s=st.floats(1e-9, 1))
def test_a_rig_survives_being_written(**values):
    rig = PUBLISHED.varied(**values)
    assert Rig.from_toml(rig.to_toml()) == rig


def test_a_file_from_a_windows_editor_reads_the_same(tmp_path):
    (tmp_path / "rig.toml").write_text(TEXT + "# lengths in µm\n", encoding="utf-8-sig", newline="\r\n")
    assert Rig.load(tmp_path / "rig.toml") == PUBLISHED


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.6328", "632.8", "not nanometres, so write 0.6328"),
        ("diameter_um = 1.0", "diameter_um = 1000", "not nanometres, so write 1"),
        ("3.45", "3450", "not nanometres"),
        ("wavelength_um", "wavelenght_um", "nearest known one is optics.wavelength_um"),
        ("medium_index = 1.33", "", "sample.medium_index is missing"),
        ("numerical_aperture = 0.4", "numerical_aperture = 4", "numerical_aperture = 4 must be less"),
        ("z_min_um = 3.0", "z_min_um = 600", "must be less than z_max_um"),
        ("z_max_um = 503.0", "z_max_um = nan", "finite"),
        ("1.59", "1.33", "scatters no light"),
        ("3.45", "3,45", "not valid TOML"),
        ("version = 1", "version = 2", "newer holoflow"),
        ("version = 1", 'version = "1"', "version = '1' must be 1"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(old, new, cause):
    with pytest.raises(HoloflowError, match=cause) as caught:
        Rig.from_toml(TEXT.replace(old, new))
    assert "\n" not in str(caught.value)
