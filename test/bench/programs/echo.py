"""The system under test, on the Python package: it returns its input. Usage: echo.py def|async"""

import sys

from evalmesh import executor, serve


def echo(call):
    return call.input


async def echo_async(call):
    return call.input


handler = echo_async if sys.argv[1] == "async" else echo
serve(executor("executor:echo", version="1", max_in_flight=64)(handler))
