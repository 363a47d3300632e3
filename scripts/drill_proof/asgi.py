"""For uvicorn. It closes kept-alive connections once /tmp/draining exists, and fails /orders if BROKEN is set."""

import asyncio
import os
from pathlib import Path


async def app(scope, receive, send):
    if scope["path"] == "/slow":
        await asyncio.sleep(int(scope["query_string"].removeprefix(b"ms=")) / 1000)
    status = 200
    if scope["path"] == "/orders" and "BROKEN" in os.environ:
        print("KeyError: 'currency'", flush=True)
        status = 500
    closing = [(b"connection", b"close")] if Path("/tmp/draining").exists() else []
    await send({"type": "http.response.start", "status": status, "headers": closing})
    await send({"type": "http.response.body", "body": b"ok\n"})
