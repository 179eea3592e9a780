"""Gives the pod's Solr the same documents as every other replica, once it answers."""

import json
import random
import time
import urllib.request

chance = random.Random(1)
words = ["".join(chance.choices("etaoinshr", k=chance.randint(4, 8))) for _ in range(50_000)]
books = [{"id": number, "text_t": " ".join(chance.choices(words, k=30))} for number in range(4000)]
update = urllib.request.Request(
    "http://127.0.0.1:8983/solr/books/update?commit=true",
    json.dumps(books).encode(),
    {"Content-Type": "application/json"},
)
for _ in range(180):
    try:
        urllib.request.urlopen(update).close()
        break
    except OSError:
        time.sleep(1)
else:
    raise SystemExit("Solr did not take the documents")
