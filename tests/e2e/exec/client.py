"""Fetches a URL: client.py URL CA [COUNT [BUSY_SECONDS [MEGABYTES]]]."""

import ssl
import sys
import time
import urllib.request

url, ca, *rest = sys.argv[1:]
count, busy_s, megabytes = [*rest, *["1", "0", "0"][len(rest) :]]

ballast = b"x" * (int(megabytes) * 1_000_000)
while time.process_time() < float(busy_s):
    pass
context = ssl.create_default_context(cafile=ca)
for _ in range(int(count)):
    with urllib.request.urlopen(url, context=context) as reply:
        reply.read()
