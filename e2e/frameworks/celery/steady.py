"""Enqueues jobs, printing a dot for each that has run, until SIGINT. Then checks that each ran once."""
import os
import signal

from tasks import padded
from worker_process import WorkerProcess

BATCH_SIZE: int = int(os.environ.get("BATCH_SIZE", "10"))

signals = []
signal.signal(signal.SIGINT, lambda number, _: signals.append(number))

with WorkerProcess("celery", "-A", "tasks", "worker", "-c", "2") as worker:
    worker.start()
    enqueued = []
    while not signals:
        for _ in range(BATCH_SIZE):
            enqueued.append(f"job{len(enqueued)}")
            padded.apply_async((enqueued[-1], ""), ignore_result=True)
        worker.wait_until(lambda: len(worker.read_runs()) >= len(enqueued))
        print("." * BATCH_SIZE, end="")
    worker.stop()
    assert sorted(worker.read_runs()) == sorted(enqueued)
