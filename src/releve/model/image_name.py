"""Image references, with Docker's shorthands expanded."""

import re

from msgspec import Struct

DOCKER_HUB = "docker.io"
MAX_NAME_LENGTH = 255

_HOST_PART = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = re.compile(rf"(?:{_HOST_PART}(?:\.{_HOST_PART})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?")
_PATH_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"({_PATH_PART}(?:/{_PATH_PART})*)(?::(\w[\w.-]{{0,127}}))?"
    r"(?:@(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?",
    re.ASCII,
)


class ImageName(Struct, frozen=True):
    registry: str
    repository: str
    tag: str = ""  # `latest` if the text had neither a tag nor a digest
    digest: str = ""

    @classmethod
    def parse(cls, text: str) -> "ImageName":
        registry, slash, rest = text.partition("/")
        if not slash or not (registry == "localhost" or re.search("[.:A-Z]", registry)):
            registry, rest = DOCKER_HUB, text
        if not (reference := _REFERENCE.fullmatch(rest)) or not _REGISTRY.fullmatch(registry):
            capitals = re.match("[^:@]*[A-Z]", rest) and _REFERENCE.fullmatch(rest.lower())
            raise ValueError(f"invalid reference format{': repository name must be lowercase' if capitals else ''}")
        repository, tag, digest = reference.groups("")
        if len(repository) > MAX_NAME_LENGTH:
            raise ValueError(f"repository name must not be more than {MAX_NAME_LENGTH} characters")
        if registry in (DOCKER_HUB, f"index.{DOCKER_HUB}"):
            registry, repository = DOCKER_HUB, repository if "/" in repository else f"library/{repository}"
        return cls(registry, repository, tag or ("" if digest else "latest"), digest)

    def __str__(self) -> str:
        tag, digest = self.tag and f":{self.tag}", self.digest and f"@{self.digest}"
        return f"{self.registry}/{self.repository}{tag}{digest}"
