"""Leaves jobs of several priorities waiting, and a worker that runs one and holds another. It runs until it is stopped."""
import time

from redis import Redis
from tasks import TAG, URL, wait_for_marker
from worker_process import WorkerProcess

for priority in (0, 0, 0, 3, 9):
    wait_for_marker.apply_async(("job",), priority=priority)
print("enqueued")
connection = Redis.from_url(URL)
while connection.exists(f"{TAG}hold"):
    time.sleep(0.02)
with WorkerProcess("celery", "-A", "tasks", "worker", "-c", "1") as worker:
    worker.start()
    worker.wait_until(lambda: False)
