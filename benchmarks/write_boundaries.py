"""Checks a recording as it would be if its writer were killed after each one of its writes. It needs strace.

python -m benchmarks.write_boundaries [FRAMES]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.write_boundaries import check_boundaries

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 300
    with TemporaryDirectory() as scratch:
        print(f"The file was right at all {check_boundaries(Path(scratch), count)} write boundaries of {count} frames")
