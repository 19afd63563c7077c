#!/usr/bin/env python3
"""Stands in for tlscost on PATH, and makes each measurement short. Every other flag stays."""

import os
import sys

SHORT = {
    "run": {"-n": "1", "--warmup": "0"},
    "exec": {"-n": "2", "--warmup": "0"},
    "page": {"-n": "1", "--warmup": "0"},
    "load": {"-n": "1", "--window": "200ms"},
    "crypto": {"-n": "1", "--size": "16"},
    "advise": {"-n": "1", "--warmup": "0"},
}

command, *words = sys.argv[1:]
flags = dict(SHORT.get(command, {}))
if "--study" in words:
    flags = {}
    words += [] if "--quick" in words else ["--quick"]
if words[:1] == ["--resume"]:
    flags = {}
if "--dir" in words:
    flags = {"-n": "1", "--total-size": "50KB"}
if "sweep.toml" in words:
    flags["--size"] = "1KiB..4KiB:1KiB"
if command == "load" and "--size" in words:
    flags["--size"] = "100000"
if command == "page" and any(word.startswith("https:") for word in words):
    flags["--trust-key"] = os.environ["SSL_CERT_FILE"]
for flag, value in flags.items():
    if flag in words:
        words[words.index(flag) + 1] = value
    else:
        words = [flag, value, *words]
os.execv(os.environ["TLSCOST"], ["tlscost", command, *words])
