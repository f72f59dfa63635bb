"""Connect's unary JSON protocol, on aiohttp."""

import hmac
import json
from collections.abc import Sequence
from typing import Any

from aiohttp import web

from ._host import Host
from ._json import to_json

MAX_MESSAGE_BYTES = 64 * 2**20


def create_app(hosts: Sequence[Host[Any]], token: str | None) -> web.Application:
    if token is not None and not token.strip():
        raise ValueError("the token is empty; set it, or leave it out to serve without one")
    authorization = None if token is None else f"Bearer {token.strip()}".encode()

    def admit(request: web.Request) -> None:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if authorization and not hmac.compare_digest(given, authorization):
            raise web.HTTPUnauthorized(text="the bearer token is missing or wrong")
        # A web page may post other types to a local port without asking first.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="send application/json")

    def add_routes(host: Host[Any]) -> None:
        description = host.service.description.to_response()

        async def describe(request: web.Request) -> web.Response:
            admit(request)
            return web.json_response(text=to_json(description))

        async def call(request: web.Request) -> web.Response:
            admit(request)
            timeout_ms = request.headers.get("Connect-Timeout-Ms")
            try:
                timeout_s = None if timeout_ms is None else int(timeout_ms) / 1000
                message = dict(json.loads(await request.read()))
            except (TypeError, ValueError):
                raise web.HTTPBadRequest(text="send a JSON object, and a whole Connect-Timeout-Ms") from None
            response = await host.respond(message, timeout_s, request.headers.get("traceparent"))
            return web.json_response(text=response)

        prefix = f"/evalmesh.v1.{host.service.kind.title()}Service"
        app.router.add_post(f"{prefix}/Describe", describe)
        app.router.add_post(f"{prefix}/{host.service.method}", call)

    app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
    for host in hosts:
        add_routes(host)
    return app
