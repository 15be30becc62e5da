"""A new Celery worker drains a full shard: each accepted job runs once and stores its result, some after a retry."""
from full_shard import run_backlog
from tasks import padded
from worker_process import WorkerProcess

results = []
with WorkerProcess("celery", "-A", "tasks", "worker", "-c", "2", "-E") as worker:
    accepted = run_backlog(lambda name, padding: results.append(padded.delay(name, padding)), worker)
    assert [result.get() for result in results] == accepted
    worker.stop()
    assert sorted(worker.read_runs()) == sorted(accepted), worker.read_runs()
    assert "maxmemory" not in worker.read_log()
