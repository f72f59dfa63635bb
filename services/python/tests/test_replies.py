import json

import pytest
from evalmesh import ExecuteCall, evaluator, executor, serve


def test_an_executor_gets_its_call_and_reports_usage(start):
    program = start("""
        @executor("e", version="1")
        def run(call):
            seen = [call.input, call.config, call.sample_id, call.trial_index, call.artifact, call.seed]
            return Reply(seen, usage=Usage(input_tokens=3, output_tokens=0, cost=0.5), trace={"turns": []})
        serve(run)""")
    fields = {"configJson": '{"a":1}', "sampleId": "答", "trialIndex": 2, "trialSeed": "sha256:" + "f" * 64}
    response = program.execute(None, **fields)
    assert json.loads(response.pop("outputJson")) == [None, {"a": 1}, "答", 2, None, 2**31 - 1]
    assert response == {
        "traceJson": '{"turns":[]}',
        "usage": {"inputTokens": 3, "outputTokens": 0, "providerCost": {"amount": 0.5, "currency": "USD"}},
    }


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_what_is_no_answer_is_a_failure(start, keyword):
    program = start(f"""
        import array, dataclasses
        Point = dataclasses.make_dataclass("Point", ["x"])
        def throw(error): raise error
        @executor("e", version="1")
        {keyword} run(call):
            return eval(call.input)
        serve(run)""")
    for source, code in {
        "None": "invalid-reply",
        "float('nan')": "output-not-json",
        "{1}": "output-not-json",
        "ValueError('no')": "output-not-json",
        "[Reply(1)]": "output-not-json",
        "NoScore('no')": "output-not-json",
        "Failure('returned')": "returned",
        "Reply(Failure('wrapped'))": "wrapped",
        "Reply(1, usage={'input_tokens': 1})": "executor-error",
        "throw(Failure('bad', usage=1))": "executor-error",
        "sys.exit()": "executor-error",
        "next(iter([]))": "executor-error",
        "throw(asyncio.CancelledError())": "executor-error",
    }.items():
        response = program.execute(source)
        assert (response["failure"]["code"], "outputJson" in response) == (code, False), source
    for source, text in {
        "''": '""',
        "False": "false",
        "Reply(None)": "null",
        "[Point(1), array.array('i', [2])]": '[{"x":1},[2]]',
    }.items():
        assert program.execute(source) == {"outputJson": text}
    assert program.execute("Reply({1}, usage=Usage(total_tokens=7))")["usage"] == {"totalTokens": 7}
    assert program.execute("throw(Failure('rate-limited', 'busy', retry_after_ms=1.6))") == {
        "failure": {"code": "rate-limited", "message": "busy", "retryAfterMs": 2}
    }


def test_a_traceback_goes_to_stderr_and_not_over_the_wire(start):
    program = start("""
        @executor("e", version="1")
        def solve(call):
            raise ValueError("Paris")
        serve(solve)""")
    assert "Paris" not in json.dumps(program.execute("x"))
    stderr = program.stop()
    assert "in solve" in stderr
    assert stderr.endswith("ValueError: Paris\n")


def test_an_evaluator_gives_one_result_for_each_metric(start):
    program = start("""
        metrics = {"ok": "boolean", "gap": Metric("numeric", min=0, lower_is_better=True)}
        @evaluator("v", version="1", metrics=metrics, bindings={"output": "output/a/0"})
        def score(call):
            return eval(call.output)
        serve(score)""")

    def evaluate(source):
        return program.post("EvaluatorService/Evaluate", {"bindingsJson": json.dumps({"output": source})})

    description = program.post("EvaluatorService/Describe", {})
    assert description["bindings"] == [{"bindingId": "output", "sourceKind": "output", "pointer": "/a/0"}]
    assert description["metrics"] == [
        {"metricId": "ok", "valueType": "boolean", "direction": "higher-is-better"},
        {"metricId": "gap", "valueType": "numeric", "direction": "lower-is-better", "scale": {"min": 0}},
    ]
    assert evaluate("{'ok': Score(False, 'why'), 'gap': NoScore('not-text')}")["results"] == [
        {"metricId": "ok", "valueJson": "false", "evidenceJson": '"why"'},
        {"metricId": "gap", "resultKind": "invalid", "reasonCode": "not-text"},
    ]
    for source in ["True", "{'ok': True}", "{'ok': True, 'gap': 1, 'more': 2}"]:
        assert evaluate(source)["failure"]["code"] == "invalid-reply"
    assert evaluate("call.expected")["failure"]["code"] == "evaluator-error"
    assert 'the call has no "expected"; add it to the bindings' in program.stop()


def test_a_judge_gives_text_or_an_object(start):
    program = start("""
        @judge("j", version="1")
        async def grade(call):
            return call.prompt or {"scores": call.metric_ids}
        serve(grade)""")
    assert program.post("JudgeService/Invoke", {"prompt": "as it is"}) == {"output": "as it is"}
    assert program.post("JudgeService/Invoke", {"prompt": "", "metricIds": ["a"]}) == {
        "output": '{"scores":["a"]}'
    }


def test_a_decorated_function_can_still_be_called():
    assert executor("e", version="1")(lambda call: call.input * 2)(ExecuteCall(input=2)) == 4


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: executor("e", version=1), "version as text"),
        (lambda: executor("e", version="1", maxInFlight=2), 'did you mean "max_in_flight"'),
        (lambda: executor("e", version="1", max_in_flight=0), "a whole number from 1"),
        (lambda: evaluator("v", version="1", metrics=["ok"]), "write metrics as"),
        (lambda: evaluator("v", version="1", bindings="output"), "as a list"),
        (lambda: serve(print), "decorated with"),
        (lambda: serve(*[executor("e", version="1")(print)] * 2), "one port serves one executor"),
        (lambda: serve(executor("e", version="1")(print), token=" "), "the token is empty"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
