"""The job shared by the RQ drivers and their worker. Runs are recorded in a file, not in Redis."""
import os

from worker_process import RUNS

URL = f"redis://127.0.0.1:{os.environ['PORT']}/{os.environ['DB']}"


def record(name, _padding=""):
    with open(RUNS, "a") as runs:
        runs.write(f"{name}\n")
    return name
