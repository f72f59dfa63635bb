import json
import signal

import pytest

SOON = {"Connect-Timeout-Ms": "300"}

# On the input "wait", it goes on until a line arrives on its standard input.
STUBBORN = """
    @executor("e", version="1")
    def run(call):
        if call.input == "wait":
            print("started")
            sys.stdin.readline()
            print(call.cancelled.is_set())
        return call.input
    serve(run)"""


def code_of(response):
    return response.get("failure", {}).get("code")


def execute_once(program, is_ready):
    """Calls until the response is as asked, since the service learns of some things by another way."""
    return next(filter(is_ready, (program.execute("x") for _ in range(1000))))


@pytest.mark.parametrize("decorator", ["", "@lambda function: lambda call: function(call)"])
def test_a_deadline_or_a_closed_connection_cancels_a_coroutine(start, decorator):
    program = start(f"""
        @executor("e", version="1")
        {decorator}
        async def run(call):
            if call.input == "x":
                return "free"
            try:
                print(call.seconds_left is not None)
                await asyncio.Event().wait()
            finally:
                print("stopped")
        serve(run)""")
    assert program.execute("wait", SOON) == {"failure": {"code": "timeout"}}
    assert [program.read_line(), program.read_line()] == ["True", "stopped"]
    connection = program.begin("wait")
    assert program.read_line() == "False"
    connection.close()
    assert program.read_line() == "stopped"
    assert program.execute("x") == {"outputJson": '"free"'}
    assert program.stop() == ""


def test_a_late_function_is_answered_for_and_keeps_its_slot(start):
    program = start(STUBBORN)
    assert code_of(program.execute("wait", SOON)) == "timeout"
    refusal = program.execute("x")["failure"]
    assert refusal["code"] == "rate-limited"
    assert "call.cancelled" in refusal["message"]
    program.write_line()
    assert [program.read_line(), program.read_line()] == ["started", "True"]
    assert execute_once(program, lambda response: not code_of(response)) == {"outputJson": '"x"'}


def test_plain_functions_run_side_by_side(start):
    program = start("""
        everyone = threading.Barrier(48)
        @executor("e", version="1", max_in_flight=48)
        def run(call):
            everyone.wait()
            return call.input
        serve(run)""")
    for _ in range(2):
        connections = [program.begin(index) for index in range(48)]
        assert [json.loads(program.answer(each)["outputJson"]) for each in connections] == list(range(48))


def test_a_signal_lets_open_calls_finish_and_refuses_new_ones(start):
    program = start(STUBBORN)
    connection = program.begin("wait")
    assert program.read_line() == "started"
    program.process.send_signal(signal.SIGTERM)
    assert code_of(execute_once(program, lambda each: code_of(each) != "rate-limited")) == "unavailable"
    program.write_line()
    assert program.answer(connection) == {"outputJson": '"wait"'}
    assert program.process.wait(60) == 0


def test_a_second_signal_does_not_wait_for_a_function_that_hangs(start):
    program = start(
        STUBBORN.replace("sys.stdin.readline()", "time.sleep(600)").replace("run)", "run, drain_s=600)")
    )
    connection = program.begin("wait")
    assert program.read_line() == "started"
    program.process.send_signal(signal.SIGTERM)
    program.process.send_signal(signal.SIGINT)
    assert code_of(program.answer(connection)) == "transport-error"
    assert program.process.wait(60) == 0


def test_a_call_for_another_identity_is_refused(start):
    program = start(STUBBORN)
    own = {"registryId": "e", "version": "1"}
    assert not code_of(program.execute("x", expectedIdentity=own))
    for other in [{"version": "2"}, {"registryId": "f"}, {"digest": "sha256:" + "0" * 64}]:
        assert code_of(program.execute("x", expectedIdentity=own | other)) == "service-identity-changed"


def test_a_bad_request_does_not_reach_the_function(start):
    program = start(STUBBORN.replace("run)", "run, token='secret')"))
    token = {"Authorization": "Bearer secret"}
    assert program.execute("x", token) == {"outputJson": '"x"'}
    assert program.execute("x", {"Authorization": "Bearer é"}) == 401
    assert program.post("ExecutorService/Describe", {}) == 401
    assert program.post("JudgeService/Describe", {}) == 404
    assert program.execute("x", token | {"Content-Type": "text/plain"}) == 415
    assert program.execute("x", token | {"Connect-Timeout-Ms": "soon"}) == 400
    assert code_of(program.execute("x", token, inputJson="{")) == "invalid-request"
    assert program.execute("x" * 2**22, token)["outputJson"].count("x") == 2**22


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_a_function_runs_in_the_trace_of_its_own_call(start, keyword):
    program = start(f"""
        from opentelemetry import trace
        @executor("e", version="1")
        {keyword} run(call):
            return format(trace.get_current_span().get_span_context().span_id, "x")
        serve(run)""")
    assert (
        program.execute("x", {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"})["outputJson"] == f'"{"b" * 16}"'
    )
    assert program.execute("x")["outputJson"] == '"0"'
