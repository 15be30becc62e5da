"""Celery flow: priority, two queues, countdown, retry, failure, results, chord,
remote control (pub/sub), events, warm shutdown that puts an unacknowledged job back."""
import os
import re
import signal
import subprocess
import sys
import time

from celery import chord
from tasks import MAIL, RUNS, VIDEO, app, job, total

LOG = os.path.join(os.environ["WORK"], "worker.log")
NODE = "worker@test"
worker = None


def runs():
    with open(RUNS, "a+") as f:
        f.seek(0)
        return [line.split() for line in f]


def names():
    return [name for name, _ in runs()]


def check_log():
    with open(LOG) as f:
        bad = re.search(r".*(redis\.exceptions|CRITICAL|Connection to broker lost|Cannot connect).*", f.read())
    assert not bad, f"worker logged: {bad[0]}"


def until(cond):
    while not cond():
        check_log()
        assert worker.poll() is None, "worker exited"
        time.sleep(0.05)


def main():
    global worker
    for p in (6, 0, 3):  # on Redis, 0 is the highest priority
        job.apply_async((f"p{p}",), priority=p)

    print("priority")
    with open(LOG, "w") as log:
        worker = subprocess.Popen(
            [sys.executable, "-m", "celery", "-A", "tasks", "worker", "-c", "1", "-E", "-n", NODE, "-Q", f"{MAIL},{VIDEO}"],
            stdout=log, stderr=log, start_new_session=True)
    until(lambda: len(runs()) >= 3)
    assert names() == ["p0", "p3", "p6"], names()

    print("bulk and results")
    bulk = [job.apply_async((f"bulk{n}", n), queue=(MAIL, VIDEO)[n % 2]) for n in range(20)]
    assert [r.get() for r in bulk] == [n * 2 for n in range(20)]

    print("countdown")
    t0 = time.time()
    job.apply_async(("delayed",), countdown=1).get()
    assert float(dict(runs())["delayed"]) - t0 >= 0.95, "ran early"

    print("retry")
    assert job.delay("flaky", 1).get() == 2
    assert isinstance(job.delay("doomed").get(propagate=False), ValueError)

    print("chord")
    assert chord(job.s(f"part{n}", n) for n in (1, 2, 3))(total.s()).get() == 12

    print("remote control")
    assert app.control.ping([NODE], timeout=30) == [{NODE: {"ok": "pong"}}]

    print("warm shutdown")
    job.apply_async(("parked",), countdown=3600, queue=VIDEO)
    until(lambda: any((app.control.inspect([NODE], timeout=30).scheduled() or {}).values()))
    slow = job.delay("slow", 4)
    until(lambda: "slow" in names())
    worker.terminate()
    assert worker.wait() == 0, "worker exit status"
    assert slow.get() == 8
    check_log()
    with app.connection_for_write() as conn:
        assert conn.default_channel.queue_purge(VIDEO) == 1, "the unacknowledged job was not put back once"
        assert conn.default_channel.queue_purge(MAIL) == 0, "jobs left over"

    print("final counts")
    want = "p0 p3 p6 delayed flaky flaky flaky doomed doomed part1 part2 part3 total slow".split()
    assert sorted(names()) == sorted(want + [f"bulk{n}" for n in range(20)]), names()


signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
try:
    main()
finally:
    if worker:
        if worker.poll() is None:
            os.killpg(worker.pid, signal.SIGKILL)  # the session started above: worker and pool child
        with open(LOG) as log:
            print(log.read())
