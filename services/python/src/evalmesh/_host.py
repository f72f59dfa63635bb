"""Stands between the wire and one service's function: which calls start, and how each one ends."""

import asyncio
import inspect
import sys
import time
import traceback
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Generic

from ._calls import CallT, to_call
from ._define import Service
from ._json import Json, to_json
from ._replies import Failure, Response, UnsendableReply, failed, to_response
from ._threads import Threads
from ._tracing import join_trace

CANCEL_GRACE_S = 0.01


@dataclass(eq=False)
class Slot(Generic[CallT]):
    """Held until the function returns, even if the call was answered long before."""

    call: CallT
    answer: asyncio.Future[str]
    awaiting: asyncio.Task[None] | None = None
    """The task, while it runs the handler's coroutine. A thread cannot be interrupted."""

    def stop(self, failure: Failure) -> None:
        if not self.answer.done():
            self.answer.set_result(to_json(failed(failure)))
            self.call.cancelled.set()
            if self.awaiting:
                self.awaiting.cancel()


class Host(Generic[CallT]):
    def __init__(self, service: Service[CallT]) -> None:
        self.service = service
        self.is_draining = False
        self._slots: dict[Slot[CallT], asyncio.Task[None]] = {}
        self._threads = None if inspect.iscoroutinefunction(service.handler) else Threads()

    @property
    def is_idle(self) -> bool:
        """Nobody waits for an answer."""
        return all(slot.answer.done() for slot in self._slots)

    def stop_all(self, failure: Failure) -> None:
        for slot in self._slots:
            slot.stop(failure)

    async def respond(
        self, request: dict[str, Json], timeout_s: float | None, traceparent: str | None
    ) -> str:
        """Returns the response as JSON text. Cancelling this cancels the call."""
        try:
            call = to_call(self.service.call_type, request)
        except (TypeError, ValueError, RecursionError):
            message = "a field is missing, or one named *Json is not JSON text"
            return to_json(failed(Failure("invalid-request", message)))
        call.traceparent = traceparent
        call.deadline = None if timeout_s is None else time.monotonic() + timeout_s
        if self._is_full:
            # A call can overtake the cancellation that made room for it, on another connection.
            await asyncio.sleep(CANCEL_GRACE_S)
        if refusal := self._refusal_of(request.get("expectedIdentity")):
            return to_json(failed(refusal))

        loop = asyncio.get_running_loop()
        slot = Slot(call, loop.create_future())
        self._slots[slot] = loop.create_task(self._hold(slot))
        left = call.seconds_left
        timer = None if left is None else loop.call_later(left, slot.stop, Failure("timeout"))
        try:
            return await asyncio.shield(slot.answer)
        except asyncio.CancelledError:
            slot.stop(Failure("cancelled"))
            raise
        finally:
            if timer:
                timer.cancel()

    @property
    def _is_full(self) -> bool:
        return len(self._slots) >= self.service.description.max_in_flight

    def _refusal_of(self, identity: Json) -> Failure | None:
        description = self.service.description
        if identity and not (isinstance(identity, dict) and description.matches(identity)):
            message = f"the endpoint now serves {description.key}, with the identity {description.digest}"
            return Failure("service-identity-changed", message)
        if self.is_draining:
            return Failure("unavailable", "the service is shutting down")
        if not self._is_full:
            return None
        overdue = sum(slot.answer.done() for slot in self._slots)
        message = (
            f"{overdue} of the service's {len(self._slots)} slots are held by functions that went on after "
            "their calls ended; have them return once call.cancelled is set, and restart the service"
        )
        return Failure("rate-limited", message if overdue else None)

    async def _hold(self, slot: Slot[CallT]) -> None:
        try:
            join_trace(slot.call.traceparent)
            response = await self._run(slot)
            if not slot.answer.done():
                slot.answer.set_result(response)
        finally:
            del self._slots[slot]

    async def _run(self, slot: Slot[CallT]) -> str:
        call = slot.call
        begun = await self._threads.run(lambda: self._begin(call)) if self._threads else self._begin(call)
        if isinstance(begun, str):
            return begun
        # A plain function gives an awaitable too, when it is a decorator around an async one.
        start = time.perf_counter()
        slot.awaiting = task = self._slots[slot]
        if call.cancelled.is_set():
            task.cancel()
        try:
            return self._finish(start, await begun)
        except BaseException as error:
            return self._fail(call, start, error)

    def _begin(self, call: CallT) -> str | Awaitable[object]:
        start = time.perf_counter()
        try:
            if call.cancelled.is_set():
                raise Failure("cancelled")
            returned = self.service.handler(call)
            return returned if inspect.isawaitable(returned) else self._finish(start, returned)
        except BaseException as error:  # Even sys.exit() ends only its own call.
            return self._fail(call, start, error)

    def _finish(self, start: float, returned: object) -> str:
        return to_json(_timed(start) | to_response(returned, self.service.encode))

    def _fail(self, call: CallT, start: float, error: BaseException) -> str:
        timed = _timed(start)
        key = self.service.description.key
        if isinstance(error, UnsendableReply):
            sys.stderr.write(f"{key} gave a reply that cannot be sent: {error.message}\n")
        if isinstance(error, Failure):
            try:
                return to_json(timed | failed(error))
            except Exception as malformed:
                error = malformed
        # A client that was given `seconds_left` as its timeout may raise before our own timer fires.
        if call.cancelled.is_set() or call.seconds_left == 0:
            return to_json(timed | failed(Failure("timeout")))
        # An error's text may quote a sample or a credential, so it stays on this side.
        sys.stderr.write(f"{key} raised:\n{''.join(traceback.format_exception(error))}")
        failure = Failure(f"{self.service.kind}-error", "the function raised; see the service's stderr")
        return to_json(timed | failed(failure))


def _timed(start: float) -> Response:
    return {"durationMs": (time.perf_counter() - start) * 1000}
