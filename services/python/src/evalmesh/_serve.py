"""Puts services on a port, until a signal asks them to stop."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, TypedDict

from aiohttp import web

from ._define import Service
from ._host import Host
from ._replies import Failure
from ._routes import create_app

if TYPE_CHECKING:
    from typing_extensions import Unpack

POLL_S = 0.02


class ServeOptions(TypedDict, total=False):
    port: int | None
    host: str
    token: str | None
    ssl_context: SSLContext | None
    drain_s: float


def serve(*services: Service[Any], **options: Unpack[ServeOptions]) -> None:
    """Serves up to one service of each kind, and returns after SIGTERM or SIGINT. See `serve_async`."""
    asyncio.run(serve_async(*services, **options))


async def serve_async(
    *services: Service[Any],
    port: int | None = None,
    host: str = "127.0.0.1",
    token: str | None = None,
    ssl_context: SSLContext | None = None,
    drain_s: float = 25,
) -> None:
    """`serve`, for a program that has an event loop already.

    `port` defaults to $PORT, or else a free one. With `token`, every call must carry that bearer token.
    After a signal, open calls get `drain_s` to finish, which a second signal cuts short.
    """
    hosts = _host_all(services)
    runner = web.AppRunner(
        create_app(hosts, token), handler_cancellation=True, access_log=None, shutdown_timeout=1
    )
    await runner.setup()
    with _receive_signals() as signals:
        try:
            port = int(os.environ.get("PORT") or 0) if port is None else port
            backlog = 128 + sum(service.description.max_in_flight for service in services)
            await web.TCPSite(runner, host, port, ssl_context=ssl_context, backlog=backlog).start()
            keys = ", ".join(service.description.key for service in services)
            address = f"{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
            print(f"Serving {keys} at {'https' if ssl_context else 'http'}://{address}", file=sys.stderr)

            await signals.get()
            for each in hosts:
                each.is_draining = True
            deadline = time.monotonic() + drain_s
            while signals.empty() and time.monotonic() < deadline:
                if all(each.is_idle for each in hosts):
                    break
                await asyncio.sleep(POLL_S)
        finally:
            for each in hosts:
                each.is_draining = True
                each.stop_all(Failure("transport-error", "the service shut down during the call"))
            await runner.cleanup()


def _host_all(services: Sequence[Service[Any]]) -> list[Host[Any]]:
    if not services or not all(isinstance(service, Service) for service in services):
        raise TypeError("pass one or more functions decorated with @executor, @evaluator or @judge")
    hosts: dict[str, Host[Any]] = {}
    for service in services:
        if service.kind in hosts:
            raise ValueError(f"one port serves one {service.kind}; give {service.description.key} its own")
        hosts[service.kind] = Host(service)
    return list(hosts.values())


@contextlib.contextmanager
def _receive_signals() -> Iterator[asyncio.Queue[int]]:
    loop = asyncio.get_running_loop()
    received: asyncio.Queue[int] = asyncio.Queue()

    def receive(number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(received.put_nowait, number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()
    previous = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
