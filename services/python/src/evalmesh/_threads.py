"""Threads for plain functions. `ThreadPoolExecutor` would keep the process alive for one that hangs."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")


class Threads:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle = 0

    async def run(self, work: Callable[[], T]) -> T:
        """Starts `work`, which must not raise, at once and with the caller's context variables."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        context = contextvars.copy_context()

        def finish(result: T) -> None:
            self._idle += 1
            if not future.cancelled():
                future.set_result(result)

        def job() -> None:
            result = context.run(work)
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(finish, result)

        if self._idle:
            self._idle -= 1
        else:
            threading.Thread(target=self._work, name="evalmesh", daemon=True).start()
        self._jobs.put(job)
        return await future

    def _work(self) -> None:
        while True:
            self._jobs.get()()
