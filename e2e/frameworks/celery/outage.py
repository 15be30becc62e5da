"""Waits for the result of a job that ends once the file MARKER exists, then runs another. Each must run once."""
import os

from tasks import padded, wait_for_marker
from worker_process import WorkerProcess

os.environ["PORT"] = os.environ.get("WORKER_PORT", os.environ["PORT"])  # tasks has read the driver's own
with WorkerProcess("celery", "-A", "tasks", "worker", "-c", "1") as worker:
    worker.start()
    first = wait_for_marker.delay("first")
    worker.wait_until(worker.read_runs)
    polls = []

    def report_running():
        polls.append(None)
        if len(polls) == 1:  # get() has read the result key, and now waits for a message
            print("running")

    assert first.get(on_interval=report_running) == "first"
    assert padded.delay("second", "").get() == "second"
    worker.check_running()
    assert worker.read_runs() == ["first", "second"], worker.read_runs()
