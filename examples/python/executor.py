"""An evalmesh executor in Python's standard library: two JSON POST handlers.

    PORT=8081 python3 executor.py
    evalmesh check http://localhost:8081
"""

import json
import operator
import os
import re
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def solve(question, config):
    """The system under test. Put yours here."""
    found = re.search(r"(\d{1,100}) *([-+*]) *(\d{1,100})", question)
    if not found or found[2] not in config.get("operators", OPERATORS):
        return "I do not know."
    return str(OPERATORS[found[2]](int(found[1]), int(found[3])))


def describe(request):
    return {
        "registryId": "executor:python",
        "version": "1",
        # Declare only what is true of yours: `evalmesh check` tests each claim.
        "capabilities": {"maxInFlight": 16, "determinism": "deterministic", "inputKinds": ["text"]},
    }


def execute(request):
    start = time.perf_counter()
    try:
        answer = solve(json.loads(request["inputJson"]), json.loads(request["configJson"]))
        return {"outputJson": json.dumps(answer), "durationMs": (time.perf_counter() - start) * 1000}
    except Exception:
        # A failed call is counted as failed. An apology in the output would be scored.
        traceback.print_exc()
        return {"failure": {"code": "executor-error"}}


ROUTES = {
    "/evalmesh.v1.ExecutorService/Describe": describe,
    "/evalmesh.v1.ExecutorService/Execute": execute,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # Otherwise each reply waits 40 ms between its headers and its body.

    def do_POST(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = ROUTES.get(self.path)
        reply = json.dumps(route(json.loads(request)) if route else {"code": "unimplemented"}).encode()
        self.send_response(200 if route else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_request(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # The default of 5 is less than maxInFlight.


if __name__ == "__main__":
    Server((os.environ.get("HOST", "127.0.0.1"), int(os.environ.get("PORT", 8081))), Handler).serve_forever()
