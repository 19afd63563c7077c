#!/usr/bin/env python3
"""Times `tlscost advise` on its example, and checks its order with a separate run."""

import sys
import time
from collections.abc import Iterator

import common
from common import Figure, Json, Tlscost

JOB = ["--size", "10KiB", "--direction", "up", "--link", "lte"]
ADVICE = ["--every", "60s", "--battery", "2000mAh@3.7V", "--minimise", "energy"]
SETTINGS = ["tls", "cipher", "group", "key_type", "connection"]


def example(tlscost: Tlscost) -> Iterator[Figure]:
    began = time.perf_counter()
    ranking = tlscost.summary("advise", *JOB, *ADVICE)["advice"]["ranking"]
    took = time.perf_counter() - began
    yield Figure("The example answers in", f"{took:.0f} s", "within 90 s", took <= 90)
    first, last = energy_j(tlscost, ranking[0]), energy_j(tlscost, ranking[-1])
    value = f"{first:.2f} J and {last:.2f} J"
    yield Figure("Its first and last, in separate runs", value, "in that order", first < last)


def energy_j(tlscost: Tlscost, ranked: Json) -> float:
    flags = [f"--{name.replace('_', '-')}={ranked['settings'][name]}" for name in SETTINGS]
    case = tlscost.summary("run", *JOB, *flags, "-n", "7")["cases"][-1]
    return float(case["metrics"]["modelled_energy_j"]["mean"])


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"example": example}))
