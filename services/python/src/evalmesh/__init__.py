"""Write evalmesh executors, evaluators and judges as Python functions."""

from ._calls import Call, EvaluateCall, ExecuteCall, JudgeCall
from ._define import Service, evaluator, executor, judge
from ._description import Metric
from ._replies import Failure, NoScore, Reply, Score, Usage
from ._serve import serve, serve_async

__all__ = [
    "Call",
    "EvaluateCall",
    "ExecuteCall",
    "Failure",
    "JudgeCall",
    "Metric",
    "NoScore",
    "Reply",
    "Score",
    "Service",
    "Usage",
    "evaluator",
    "executor",
    "judge",
    "serve",
    "serve_async",
]
