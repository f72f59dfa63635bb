import http.client
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "src"
PRELUDE = "import asyncio, sys, threading, time\nfrom evalmesh import *\n"


class Program:
    """A service in a process of its own, called as the orchestrator calls it."""

    def __init__(self, code):
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(code)],
            env={**os.environ, "PYTHONPATH": str(SOURCE), "PORT": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        line = self.process.stderr.readline()
        assert line.startswith("Serving"), line + self.process.stderr.read()
        self.port = int(line.rsplit(":", 1)[1])

    def send(self, path, request, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Content-Type": "application/json", **(headers or {})}
        connection.request("POST", f"/evalmesh.v1.{path}", json.dumps(request), headers)
        return connection

    def begin(self, value, headers=None, **fields):
        return self.send("ExecutorService/Execute", {"inputJson": json.dumps(value), **fields}, headers)

    def execute(self, value, headers=None, **fields):
        return self.answer(self.begin(value, headers, **fields))

    def post(self, path, request):
        return self.answer(self.send(path, request))

    @staticmethod
    def answer(connection):
        """The response without its duration, or else the HTTP status."""
        response = connection.getresponse()
        body = response.read()
        connection.close()
        if response.status != 200:
            return response.status
        return {name: value for name, value in json.loads(body).items() if name != "durationMs"}

    def read_line(self):
        return self.process.stdout.readline().strip()

    def write_line(self):
        print(file=self.process.stdin, flush=True)

    def stop(self):
        """Returns the rest of stderr."""
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]


@pytest.fixture
def start():
    programs = []

    def start(code):
        programs.append(Program(code))
        return programs[-1]

    yield start
    for program in programs:
        program.process.kill()
        program.process.wait()
