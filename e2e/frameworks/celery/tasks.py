"""The Celery app shared by the driver and the worker. Runs are recorded in a file, not in Redis."""
import os
import time

from celery import Celery

URL = f"redis://{os.environ.get('ACL_USER', '')}:{os.environ.get('PASSWORD', '')}@127.0.0.1:{os.environ['PORT']}/{os.environ['DB']}"
TAG = os.environ.get("TAG")
MAIL, VIDEO = "mail", "video"
RUNS = os.path.join(os.environ["WORK"], "runs")

app = Celery("tasks", broker=URL, backend=URL)
app.conf.task_default_queue = MAIL
app.conf.worker_prefetch_multiplier = 1
app.conf.result_backend_always_retry = True  # or a result is lost while the server is down, as with Redis
if TAG:
    app.conf.broker_transport_options = {"global_keyprefix": TAG}
    app.conf.result_backend_transport_options = {"global_keyprefix": TAG}


def record(name):
    with open(RUNS, "a") as f:
        f.write(f"{name} {time.time()}\n")


@app.task(bind=True, acks_late=True)
def job(self, name, n=0):
    record(name)
    if name == "flaky" and self.request.retries < 2:
        raise self.retry(countdown=0.2)
    if name == "doomed":
        raise self.retry(countdown=0.2, max_retries=1, exc=ValueError("planned"))
    if name == "slow":
        time.sleep(1)
    return n * 2


@app.task
def total(values):
    record("total")
    return sum(values)


@app.task(bind=True)
def padded(self, name, _padding):
    if name.endswith("0") and not self.request.retries:
        raise self.retry(countdown=0)
    record(name)
    return name


@app.task
def wait_for_marker(name):
    record(name)
    while not os.path.exists(os.environ["MARKER"]):
        time.sleep(0.02)
    return name


@app.task(bind=True, ignore_result=True, max_retries=None)
def cutover_job(self, name):
    if name.startswith("retrying") and not os.path.exists(os.environ["MARKER"]):
        raise self.retry(countdown=1)
    record(name)
