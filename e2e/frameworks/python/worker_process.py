"""A worker process, and the file in which its jobs record their runs."""
import contextlib
import os
import signal
import subprocess
import sys
import time

RUNS = os.path.join(os.environ["WORK"], "runs")
LOG = os.path.join(os.environ["WORK"], "worker.log")


class WorkerProcess(contextlib.AbstractContextManager):
    """Runs a Python module. On exit it kills what is left, and prints the log."""

    def __init__(self, *arguments):
        self.arguments = arguments
        self.process = None
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))

    def start(self):
        with open(LOG, "w") as log:
            self.process = subprocess.Popen([sys.executable, "-m", *self.arguments], stdout=log, stderr=log, start_new_session=True)

    def read_log(self):
        with open(LOG) as log:
            return log.read()

    def read_runs(self):
        with open(RUNS, "a+") as runs:
            runs.seek(0)
            return [line.split()[0] for line in runs]

    def check_running(self):
        assert self.process.poll() is None, "the worker exited"

    def wait_until(self, condition):
        while not condition():
            self.check_running()
            time.sleep(0.05)

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0, f"the worker exited with {self.process.returncode}"

    def __exit__(self, *_):
        if self.process:
            if self.process.poll() is None:
                os.killpg(self.process.pid, signal.SIGKILL)  # the session started above: worker and children
            print(self.read_log())
