"""Breaking one process for a while. Each fault returns once its process serves again."""

import time

import redis

from project.processes import HOST

from ..faults.scene import frozen


def kill(process, seconds):
    process.kill()
    time.sleep(seconds / 3)
    process.start()


def stop(process, seconds):
    process.stop()
    process.start()


def freeze(process, seconds):
    with frozen(process):
        time.sleep(seconds)


def flush(process, seconds):
    with redis.Redis(HOST, process.port) as client:
        client.flushall()


#: How often each process suffers each fault, relative to the others.
WEIGHTS = {
    **{
        (worker, fault): weight
        for worker in ("worker1", "worker2")
        for fault, weight in [(kill, 4), (stop, 2), (freeze, 7)]
    },
    **{(web, fault): weight for web in ("web1", "web2") for fault, weight in [(kill, 3), (freeze, 3)]},
    **{("redis", fault): 2 for fault in (kill, flush, freeze)},
    **{("postgres", fault): 1 for fault in (kill, stop, freeze)},
}


def plan(random, count, lease):
    """Return faults, each with its process's name and its length. Half of those last long enough to lose a lease."""
    chosen = random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count)
    return [(name, fault, random.uniform(0.1, 1.4) * lease) for name, fault in chosen]
