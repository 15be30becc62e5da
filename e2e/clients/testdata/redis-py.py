import os
from concurrent.futures import ThreadPoolExecutor

import redis


def expect(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def session(protocol):
    r = redis.from_url(f"redis://127.0.0.1:{os.environ['PORT']}/{os.environ['DB']}", protocol=protocol, decode_responses=True)
    r.flushdb()

    pipeline = r.pipeline(transaction=False)
    for i in range(100):
        pipeline.incrby(f"key{i}", i)
    expect(pipeline.execute(), list(range(100)))
    expect(r.mget("key1", "none", "key99"), ["1", None, "99"])
    expect(len(set(r.scan_iter())), 100)

    seen = []

    def increment(tx):
        seen.append(tx.get("key1"))
        if len(seen) == 1:
            r.set("key1", 41)
        tx.multi()
        tx.incr("key1")

    expect(r.transaction(increment, "key1"), [42])
    expect(seen, ["1", "41"])

    popped = ThreadPoolExecutor().submit(r.blpop, ["{q}high", "{q}low"], 60)
    while r.info("clients")["blocked_clients"] != 1:
        pass
    enqueue = r.register_script("return redis.call('RPUSH', KEYS[1], ARGV[1])")
    expect(enqueue(["{q}low"], ["job"]), 1)
    expect(list(popped.result()), ["{q}low", "job"])
    expect(r.blpop("{q}low", 0.01), None)

    with r.lock("lock", timeout=60) as lock:
        expect(lock.extend(60), True)
        expect(r.lock("lock").acquire(blocking=False), False)

    with r.pubsub() as subscriber:
        subscriber.psubscribe("news.*")
        expect(subscriber.get_message(timeout=None)["type"], "psubscribe")
        expect(r.publish("news.today", "hello"), 1)
        expect(subscriber.get_message(timeout=None)["data"], "hello")
        subscriber.punsubscribe()
        expect(subscriber.get_message(timeout=None)["type"], "punsubscribe")

    # The client parses these replies field by field.
    expect(r.client_info()["db"], int(os.environ["DB"]))
    expect(r.client_id() in [int(client["id"]) for client in r.client_list()], True)
    expect(r.command()["get"]["arity"], 2)


session(2)
session(3)
