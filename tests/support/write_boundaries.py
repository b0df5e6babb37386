"""Checks a recording as it would be if its writer were killed after each one of its writes. It needs strace."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from holoflow.recording import Recording, write_recording
from holoflow.rig import PARTICLE, Detections, Event, Frame, Record, Rig, Setup
from tests.support.live_run import RIG

SHAPE = (96, 96)  # a frame to a chunk, as with a real camera
CALLS = "pwrite64,write,ftruncate,rename,renameat,renameat2"


def records(frames: int) -> Iterator[Record]:
    """Asking for the next record acknowledges the last, which is printed so that the trace shows it."""
    for count in range(frames):
        number = count + count // 5  # with gaps
        yield Frame(number, number / 10, np.full(SHAPE, number, np.uint16))
        yield Detections(number, number / 10, np.full(number % 7 * 20, number, PARTICLE), 1.0, str(number))
        if count % 10 == 0:
            yield Event(number, "note", str(number))
            yield Setup(number, Rig.from_toml(RIG), np.full(SHAPE, number, np.float32), "given", True, "CPU", [])
        print(count + 1, flush=True)


def check(path: Path, acknowledged: int, whole: bool) -> None:
    """`whole` reads every record, and otherwise the newest of each kind."""
    with Recording(path) as run:
        assert min(len(run.frames), len(run.detections)) >= acknowledged
        assert run.account().unexplained == 0
        newest = slice(None if whole else -2, None)
        assert all((frame.pixels == frame.number).all() for frame in run.frames[newest])
        assert all((setup.background == setup.frame).all() for setup in run.setups[newest])
        assert all(event.text == str(event.frame) for event in run.events[newest])
        for found in run.detections[newest]:
            assert (found.note, list(found.particles["x_um"])) == (
                str(found.frame),
                [found.frame] * (found.frame % 7 * 20),
            )


def check_boundaries(folder: Path, frames: int) -> int:
    """Traces a real writer, and does its writes again on a copy, one at a time. Returns how many were checked."""
    tracer = ["strace", "-y", "-xx", "-s", "1000000", "-e", f"trace={CALLS}", "-o", folder / "trace"]
    subprocess.run(
        [*tracer, sys.executable, "-m", "tests.support.write_boundaries", str(frames), folder.absolute() / "run.h5"],
        cwd=Path(__file__).parents[2],
        check=True,
        capture_output=True,
    )
    acknowledged, checked, has_name = 0, 0, False
    with (folder / "trace").open() as trace, (folder / "copy.h5").open("wb", buffering=0) as copy:
        for line in trace:
            call, texts = line.partition("(")[0], re.findall(r'[<"]((?:\\x..)*)[>"]', line)
            texts = [bytes.fromhex(text.replace("\\x", "")) for text in texts]
            if line.startswith("write(1<"):
                acknowledged = int(texts[1].strip() or acknowledged)
            if not any(text.endswith(b"/run.h5") for text in texts[:2]):
                continue
            last_argument = re.search(r"(\d*)\) += ", line)
            assert last_argument
            assert call != "write", "HDF5 is expected to write at stated offsets"
            if call == "pwrite64":
                copy.seek(int(last_argument[1]))
                copy.write(texts[1])
            elif call == "ftruncate":
                copy.truncate(int(last_argument[1]))
            if has_name := has_name or call.startswith("rename"):  # until then it is a hidden draft
                check(folder / "copy.h5", acknowledged, whole=checked % 50 == 0)
                checked += 1
    assert acknowledged == frames
    assert (folder / "copy.h5").read_bytes() == (folder / "run.h5").read_bytes()
    return checked


if __name__ == "__main__":  # the writer that is traced
    write_recording(Path(sys.argv[2]), Rig.from_toml(RIG), records(int(sys.argv[1])))
