"""The steps that the Python drivers for a full shard share."""
import itertools
import os
import time

import redis

PADDING = os.urandom(4096).hex()  # RQ compresses its jobs


def run_backlog(enqueue, worker):
    """Enqueues until OOM, then starts the worker while still enqueuing. Returns the accepted job names once all have run."""
    accepted = []
    numbers = itertools.count()

    def try_enqueue():
        name = f"job{next(numbers)}"
        try:
            enqueue(name, PADDING)
        except Exception as error:
            assert "maxmemory" in str(error), error
            return False
        accepted.append(name)
        return True

    while try_enqueue():
        pass
    print("full")
    client = redis.Redis(port=int(os.environ["PORT"]), db=int(os.environ["DB"]))
    while client.exists("hold"):
        time.sleep(0.02)

    worker.start()
    backlog_size = len(accepted)
    while len(worker.read_runs()) < backlog_size:
        try_enqueue()
        worker.check_running()
        time.sleep(0.05)
    worker.wait_until(lambda: len(worker.read_runs()) >= len(accepted))
    return accepted
