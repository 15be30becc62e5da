"""RQ runs jobs of two queues, one with a dependency, through a URL that has a user and no database number."""
import os

from jobs import record
from redis import Redis
from rq import Queue
from worker_process import WorkerProcess

url = f"redis://{os.environ['ACL_USER']}:{os.environ['PASSWORD']}@127.0.0.1:{os.environ['PORT']}"
connection = Redis.from_url(url)
first = Queue("low", connection=connection).enqueue(record, "first")
second = Queue("high", connection=connection).enqueue(record, "second", depends_on=first)
with WorkerProcess("rq.cli", "worker", "--url", url, "--quiet", "high", "low") as worker:
    worker.start()
    worker.wait_until(lambda: second.is_finished)
    worker.stop()
    assert worker.read_runs() == ["first", "second"], worker.read_runs()
