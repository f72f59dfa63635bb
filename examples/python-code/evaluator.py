"""Scores generated code by running it in a child process, on Linux or macOS.

Code that is wrong, raises, exits or never ends is scored False. If the evaluator itself cannot do its
work, it raises, and the call is counted as failed. The child is no sandbox: it has your files and your
network, so run a real model's code in a container.
"""

import asyncio
import contextlib
import json
import os
import re
import signal
import sys
import tempfile
from pathlib import Path

from evalmesh import EvaluateCall, Score, evaluator, serve

CHILD = Path(__file__).with_name("child.py").resolve()
# The child limits its processor time, which a busy machine does not use up. This is for code that waits.
WALL_SECONDS = 10
MAX_RESULT_BYTES = 2**20


@evaluator("evaluator:run-code", version="1", metrics={"correct": "boolean"}, max_in_flight=4)
async def run_code(call: EvaluateCall) -> Score:
    cases = call.expected["cases"]
    if not cases:
        raise ValueError("the problem has no cases, so any code would pass")
    wanted = [case["result"] for case in cases]
    job = {
        "code": find_code(call.output, call.expected["function"]),
        "function": call.expected["function"],
        "arguments": [case["arguments"] for case in cases],
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        outcome = await run_child(job, directory)
    # As text, since a result such as NaN is not JSON, and would turn a wrong answer into a failed call.
    return Score(outcome.get("results") == wanted, evidence=ascii(outcome)[:2000])


def find_code(reply: str, function: str) -> str:
    """A reply may also have blocks that show how to install or call the function."""
    blocks = re.findall(r"```[^`\n]*\n(.*?)```", reply, re.DOTALL)
    defines = re.compile(rf"^(def {re.escape(function)}\b|{re.escape(function)} *=)", re.MULTILINE)
    return next(filter(defines.search, blocks), blocks[0] if blocks else reply)


async def run_child(job: dict, directory: str) -> dict:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", CHILD),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        cwd=directory,
        env={},
        start_new_session=True,
        limit=MAX_RESULT_BYTES,
    )
    try:
        child.stdin.write(json.dumps(job).encode())
        child.stdin.close()
        # Until this line, no generated code has run, so any fault is ours.
        if await child.stdout.readline() != b"ready\n":
            raise RuntimeError("child.py did not start")
        try:
            line = await asyncio.wait_for(child.stdout.readline(), WALL_SECONDS)
            return dict(json.loads(line)) if line else {"error": "it ran out of processor time, or exited"}
        except asyncio.TimeoutError:
            return {"error": f"it did not finish in {WALL_SECONDS} s"}
        except (TypeError, ValueError, RecursionError):
            return {"error": "its results are too large, or cannot be read"}
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


serve(run_code)
