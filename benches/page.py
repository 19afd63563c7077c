#!/usr/bin/env python3
"""Times the default run of `tlscost page`. Needs Chromium."""

import sys
import time
from collections.abc import Iterator

import common
from common import Figure, Tlscost


def default_run(tlscost: Tlscost) -> Iterator[Figure]:
    began = time.perf_counter()
    tlscost.summary("page")
    took = time.perf_counter() - began
    yield Figure("The default run", f"{took:.0f} s", "within 60 s", took <= 60)


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"default": default_run}))
