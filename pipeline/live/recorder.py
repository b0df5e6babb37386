"""The recorder process: every frame from the camera, and all that the localiser finds, into the log."""

from collections import deque

from ...recording import Log, StoragePolicy
from ...rig import Record
from ...rig.commands import Done
from ...rig.transport.lifeline import Lifeline, run_stage
from ...rig.transport.protocol import Next
from ...rig.transport.sockets import MESSAGE_BYTES, TICK_S, Client, Server
from .plan import RunFolder


def record(lifeline: Lifeline) -> None:
    run = RunFolder.of_this_stage()
    plan, storage, results = run.plan, run.plan.storage, deque[Record]()
    assert plan.output, "the supervisor starts a recorder only for a run with an output"

    def receive(*records: Record) -> list[Record]:
        results.extend(records)
        return [Done()]

    def keep(records: list[Record]) -> None:
        for each in [*records, *(results.popleft() for _ in range(len(results)))]:
            keeper.take(each)

    with (
        Log(plan.output, plan.rig, storage.metadata, storage.file_bytes, storage.floor_bytes) as log,
        Server(run.inner, "log", receive, MESSAGE_BYTES).in_background(),
        Client(run.camera, "recorder") as camera,
    ):
        keeper, abandoned = StoragePolicy(log, storage), lifeline.abandoned
        for records in camera.follow(lambda after: Next(after, keeper.stored, abandoned.is_set()), abandoned):
            keep(records)
        while not abandoned.wait(TICK_S):  # the supervisor lets go once it has passed on the last particles
            keep([])
        keep([])
        keeper.finish()


if __name__ == "__main__":
    run_stage(record, "vital")
