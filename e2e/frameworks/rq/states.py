"""Leaves jobs in each state, and a worker that is busy with one. It runs until it is stopped."""
import time
from datetime import timedelta

from jobs import URL
from redis import Redis
from rq import Queue, Retry
from worker_process import WorkerProcess

connection = Redis.from_url(URL)
queue = Queue(connection=connection, default_timeout=3600)
queue.enqueue("math.sqrt", 1)
queue.enqueue("math.sqrt", -1)
queue.enqueue("math.sqrt", -1, retry=Retry(max=1, interval=3600))
stuck = queue.enqueue("time.sleep", 600)
queue.enqueue("math.sqrt", 1)
queue.enqueue("math.sqrt", 1)
queue.enqueue("math.sqrt", 1, depends_on=stuck)
for delay in (-1, 3600):
    queue.enqueue_in(timedelta(seconds=delay), "math.sqrt", 1)
print("enqueued")
while connection.exists("hold"):
    time.sleep(0.02)
with WorkerProcess("rq.cli", "worker", "--url", URL, "--quiet", "--worker-class", "rq.SimpleWorker") as worker:
    worker.start()
    worker.wait_until(lambda: False)
