"""Imports aiohttp without the system's certificate authorities, which it would read twice: a quarter of our start.

The control process needs them only to pull over TLS, and the registry client reads them then.
"""

import os
from importlib import import_module

_BUNDLE = "SSL_CERT_FILE"

_users_own = os.environ.get(_BUNDLE)
os.environ[_BUNDLE] = os.devnull
import_module("aiohttp")
if _users_own is None:
    del os.environ[_BUNDLE]
else:
    os.environ[_BUNDLE] = _users_own
