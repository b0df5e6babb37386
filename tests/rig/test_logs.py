import os

from holoflow.rig import log_file, log_to_file, logger
from holoflow.rig.logs import KEPT_FILES


def test_each_command_gets_a_file_and_only_the_oldest_logs_are_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(logger, "handlers", [])
    for age, name in enumerate(["mine.txt", *(f"20200101-{at:06}-live-1.log" for at in range(KEPT_FILES))]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (age, age))
    log_to_file(tmp_path, "locate")
    logger.info("1 µm")
    logger.handlers[0].close()
    (own,) = tmp_path.glob("*-locate-*.log")
    assert (str(own), own.read_text("utf-8")[-10:]) == (log_file(), "INFO 1 µm\n")
    assert [(tmp_path / name).exists() for name in ("mine.txt", "20200101-000000-live-1.log")] == [True, False]
    assert len(list(tmp_path.glob("*.log"))) == KEPT_FILES
