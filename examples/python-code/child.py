"""Runs one generated program. It is told the arguments, and never the results that they should give."""

import json
import os
import resource
import sys

CPU_SECONDS = 1
MEMORY_BYTES = 2**30

job = json.load(sys.stdin)
resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))

# What the program prints must not pass for its results.
report = os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
os.dup2(1, 2)
print("ready", file=report, flush=True)

try:
    names = {"__name__": "generated"}
    exec(job["code"], names)
    outcome = json.dumps({"results": [names[job["function"]](*each) for each in job["arguments"]]})
except BaseException as error:
    outcome = json.dumps({"error": f"{type(error).__name__}: {error}"[:500]})
print(outcome, file=report, flush=True)
