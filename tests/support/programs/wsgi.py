"""The same routes, for gunicorn."""

import json
from urllib.parse import parse_qsl

from app import answer


def application(environ, start_response):
    status, body = answer(environ["PATH_INFO"], dict(parse_qsl(environ["QUERY_STRING"])))
    start_response(f"{status} -", [("Content-Type", "application/json")])
    return [json.dumps(body).encode() + b"\n"]
