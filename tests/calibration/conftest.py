import pytest

from holoflow.calibration import calibrate
from tests.support.imperfect_rig import DECLARED, STAGE, ImperfectRig


@pytest.fixture(scope="session")
def imperfect():
    return ImperfectRig(seed=0)


@pytest.fixture(scope="session")
def captured(imperfect):
    return imperfect.captured()


@pytest.fixture(scope="session")
def report(captured):
    return calibrate(DECLARED, captured, STAGE)


@pytest.fixture(scope="session")
def calibrated(report):
    return DECLARED.model_copy(update={"calibration": report.calibration})
