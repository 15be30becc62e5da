"""A new RQ worker drains a full shard: each accepted job runs once and stores its result."""
from full_shard import run_backlog
from jobs import URL, record
from redis import Redis
from rq import Queue
from worker_process import WorkerProcess

queue = Queue(connection=Redis.from_url(URL))
jobs = []
with WorkerProcess("rq.cli", "worker", "--url", URL, "--with-scheduler", "--quiet") as worker:
    accepted = run_backlog(lambda name, padding: jobs.append(queue.enqueue(record, name, padding)), worker)
    worker.wait_until(lambda: jobs[-1].is_finished)
    assert [job.return_value(refresh=True) for job in jobs] == accepted
    worker.stop()
    assert worker.read_runs() == accepted, worker.read_runs()
    assert "maxmemory" not in worker.read_log()
