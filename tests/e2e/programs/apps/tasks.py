"""A Dramatiq task, which the stock middleware times. Run as a script, it keeps the queue fed."""

import hashlib
import os
import random
import sys
import time

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.middleware.prometheus import Prometheus

broker = RedisBroker(host=os.environ["REDIS_HOST"])
broker.add_middleware(Prometheus())
dramatiq.set_broker(broker)


@dramatiq.actor
def hash_password(size: int) -> None:
    hashlib.pbkdf2_hmac("sha512", b"password", b"salt", 110 * size)


if __name__ == "__main__":
    while True:
        hash_password.send(random.randint(70, 130))
        time.sleep(random.uniform(0.5, 1.5) / float(sys.argv[1]))
