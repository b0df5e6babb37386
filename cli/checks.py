"""What `holoflow doctor` checks. Each check says what it found, or raises an error that says what to fix."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from ..acquisition.cameras import BUFFERS
from ..acquisition.server import CameraChoice, open_camera
from ..monitor import duration, has_display
from ..recording import Storage, require_new, room_bytes
from ..rig import Frame, HoloflowError, Rig

USBFS_LIMIT = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
FIRST_FRAME_S = 10
DISK_TEST_BYTES = 2**27
DISK_MARGIN = 1.5  # a disk's speed varies, and the recorder must also catch up


class Checks:
    """The checks in their order. The camera's frame size and rate set what the later ones ask for."""

    def __init__(self, rig: Rig | None, camera: CameraChoice, folder: Path) -> None:
        self._rig, self._camera, self._folder = rig, camera, folder
        self._frame_bytes, self._rate_hz = 4096 * 3000 * 2, 0.0  # a large sensor's, until the camera says

    def camera(self) -> str:
        """Take one frame with the rig's settings."""
        if not self._rig:
            raise HoloflowError("It was not checked: give the rig file (--rig rig.toml)")
        with closing(open_camera(self._camera, self._rig)) as driver:
            name = " ".join(str(driver.settings[key]) for key in ("model", "serial") if key in driver.settings)
            if trigger := self._rig.camera.trigger:
                return f"{name} waits for triggers on {trigger}"
            deadline_s = time.monotonic() + FIRST_FRAME_S + driver.settings.get("exposure_s", 0)
            while not (frames := [each for each in driver.take() if isinstance(each, Frame)]):
                if time.monotonic() > deadline_s:
                    raise HoloflowError(f"{name} sends no whole frame: check its cable, and lower its rate")
            pixels = frames[0].pixels
            self._frame_bytes, self._rate_hz = pixels.nbytes, driver.settings.get("frame_rate_hz", 0)
            return f"{name} sends {pixels.shape[1]} x {pixels.shape[0]} pixels, {self._rate_hz:.4g} frames a second"

    def usb_buffers(self) -> str:
        """Compare Linux's limit on USB buffers with what the camera needs."""
        if not USBFS_LIMIT.exists():
            return "this system sets no limit"
        limit_mb, needed_mb = int(USBFS_LIMIT.read_text()), BUFFERS * self._frame_bytes // 2**20 + 16
        if 0 < limit_mb < needed_mb:
            raise HoloflowError(
                f"{limit_mb} MB is too little: run `echo {needed_mb} | sudo tee {USBFS_LIMIT}`, "
                f"and boot with usbcore.usbfs_memory_mb={needed_mb} to keep it"
            )
        return f"{limit_mb} MB" if limit_mb else "no limit is set"

    def gpu(self) -> str:
        """Run a kernel on the GPU."""
        from ..optics import choose_backend

        return choose_backend("cuda").name

    def tensorrt(self) -> str:
        """Look for TensorRT."""
        from ..models import installed_tensorrt

        return f"{installed_tensorrt().name} is installed; holoflow compile builds and checks its engine"

    def display(self) -> str:
        """Start Qt in a process of its own."""
        if not has_display():
            raise HoloflowError("There is none, so runs show in the terminal: use a desktop, or ssh -X")
        program = "from PySide6.QtWidgets import QApplication; print(QApplication([]).platformName())"
        trial = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True)  # Qt aborts
        if trial.returncode:
            cause = " ".join(trial.stderr.split())[:200]
            raise HoloflowError(f"Qt cannot open a window ({cause}): on Debian and Ubuntu, install libxcb-cursor0")
        return f"Qt runs on {trial.stdout.strip()}"

    def disk(self) -> str:
        """Time a write, and compare the disk's speed with the camera's."""
        block = os.urandom(2**20)  # which no file system can compress
        try:
            room = room_bytes(self._folder / "run.h5", Storage().floor_bytes)
            require_new(self._folder / f"{uuid4().hex}.h5")  # on Windows, TemporaryFile hangs in a denied folder
            with TemporaryFile(dir=self._folder, buffering=0) as file:
                start_s = time.perf_counter()
                written = sum(file.write(block) or 0 for _ in range(DISK_TEST_BYTES // len(block)))
                os.fsync(file.fileno())
                speed = written / (time.perf_counter() - start_s)
        except OSError as error:
            raise HoloflowError(f"Cannot write in {self._folder}: {error.strerror}") from None
        found, needed = f"{speed / 1e6:.0f} MB/s, {room / 1e9:.3g} GB free", self._frame_bytes * self._rate_hz
        if speed < DISK_MARGIN * needed:
            raise HoloflowError(f"{found}, for {needed / 1e6:.0f} MB/s of frames: use a faster disk, or --every N")
        return f"{found}, which lasts {duration(room / needed)}" if needed else found
