"""Kills each process of a recording at random moments, and checks every acknowledged frame.

python -m benchmarks.kills [KILLS [PROCESS...]]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.kills import kill_revived, kill_vital


def main(kills: int, names: list[str]) -> None:
    for name in names:
        accounts, is_revived = [], name in ("localiser", "monitor")
        for seed in range(1 if is_revived else kills):
            with TemporaryDirectory() as folder:
                path = Path(folder)
                accounts.append(kill_revived(path, name, kills, 6) if is_revived else kill_vital(path, name, seed))
        stored, lost = sum(each.stored for each in accounts), sum(sum(each.lost.values()) for each in accounts)
        print(f"{kills} kills of the {name}: {stored} frames stored and right, {lost} logged as lost", flush=True)


if __name__ == "__main__":
    everything = ["camera", "recorder", "supervisor", "localiser", "monitor"]
    main(int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:] or everything)
