"""Moves from a Redis to Sluice while it enqueues, and checks that each job ran. See cutover_test.go.

The worker stops before the cutover, since it holds a job only in memory between two commands.
"""
import os
import time
from concurrent.futures import ThreadPoolExecutor

from celery import Celery
from tasks import MAIL, app
from worker_process import WorkerProcess

enqueued = []


def enqueue(client):
    kind = {0: "retrying", 5: "scheduled", 10: "scheduled"}.get(len(enqueued) % 20, "immediate")
    name = f"{kind}{len(enqueued)}"
    countdown = 1.5 if kind == "scheduled" else None
    client.send_task("tasks.cutover_job", (name,), queue=MAIL, countdown=countdown, ignore_result=True, retry=False)
    enqueued.append(name)


def enqueue_until_refused():
    try:
        while True:
            enqueue(app)
            time.sleep(0.05)
    except Exception as error:
        assert "read only replica" in str(error), error


with WorkerProcess("celery", "-A", "tasks", "worker", "-c", "2", "--without-mingle", "--without-gossip") as worker:
    worker.start()
    enqueue(app)
    enqueue(app)
    worker.wait_until(worker.read_runs)
    producer = ThreadPoolExecutor().submit(enqueue_until_refused)
    print("running")
    worker.wait_until(lambda: os.path.exists(os.environ["FOLLOWING"]))
    expected_count = len(worker.read_runs()) + 30
    worker.wait_until(lambda: len(worker.read_runs()) >= expected_count)
    worker.stop()
    print("ready")
    producer.result()

    while not os.path.exists(os.environ["MARKER"]):
        time.sleep(0.05)
    os.environ.update(PORT=os.environ["NEW_PORT"], DB=os.environ["NEW_DB"])
    moved_app = Celery(broker=f"redis://127.0.0.1:{os.environ['PORT']}/{os.environ['DB']}", set_as_current=False)
    for _ in range(20):
        enqueue(moved_app)
    worker.start()
    worker.wait_until(lambda: set(worker.read_runs()) >= set(enqueued))
    assert set(worker.read_runs()) == set(enqueued)
