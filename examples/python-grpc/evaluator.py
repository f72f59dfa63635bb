"""An evalmesh evaluator on grpcio, from the published protos.

    ./generate.sh
    PORT=8082 python3 evaluator.py
    evalmesh check http://localhost:8082
"""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from difflib import SequenceMatcher

import grpc
from evalmesh.v1 import evaluator_service_pb2 as messages
from evalmesh.v1 import evaluator_service_pb2_grpc as services

WORKERS = 8


class Similarity(services.EvaluatorServiceServicer):
    def Describe(self, request, context):
        return messages.EvaluatorServiceDescribeResponse(
            registry_id="evaluator:similarity",
            version="1",
            capabilities={"max_in_flight": WORKERS, "determinism": "deterministic"},
            metrics=[
                {
                    "metric_id": "similarity",
                    "value_type": "numeric",
                    "direction": "higher-is-better",
                    "scale": {"min": 0, "max": 1},
                }
            ],
        )

    def Evaluate(self, request, context):
        start = time.perf_counter()
        bindings = json.loads(request.bindings_json)
        output, expected = bindings["output"], bindings["expected"]
        if isinstance(output, str) and isinstance(expected, str):
            result = {"value_json": json.dumps(SequenceMatcher(None, output, expected).ratio())}
        else:
            # What cannot be scored is not a score of 0.
            result = {"result_kind": "invalid", "reason_code": "not-text"}
        duration_ms = (time.perf_counter() - start) * 1000
        return messages.EvaluateResponse(results=[{"metric_id": "similarity", **result}], duration_ms=duration_ms)


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(WORKERS))
    services.add_EvaluatorServiceServicer_to_server(Similarity(), server)
    server.add_insecure_port(f"{os.environ.get('HOST', '127.0.0.1')}:{os.environ.get('PORT', 8082)}")
    server.start()
    server.wait_for_termination()
