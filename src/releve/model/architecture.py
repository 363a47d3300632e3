"""This machine's processor, by the name that Go, Kubernetes and image registries give it."""

import platform

_GO_NAMES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm"}

ARCHITECTURE = _GO_NAMES.get(platform.machine(), platform.machine())
