"""Where the Ingresses send a request, before and after a release. On a real cluster they are only read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from releve.drill.changes import upgraded
from releve.drill.evidence.timeline import ServiceTimeline
from releve.model.ingresses import OWN_CLASS
from releve.model.kinds import INGRESS, SERVICE
from releve.model.types.meta import Json
from releve.node.ingress.decision import decide
from releve.node.router import IngressRule
from releve.proxy.http.headers import Malformed
from releve.proxy.ingress.rules import Rules
from releve.release.default_requests import ingress_request
from releve.release.objects import Entry, Release
from releve.release.ports import ServedPort
from releve.release.requests import Request


class IngressChange:
    def __init__(self, old: Release[Entry], new: Release[Entry]) -> None:
        self._before, self._after = _rules(old), _rules(upgraded(old, new))

    def leads_away(self, request: Request, port: ServedPort) -> bool:
        """Whether it came to this port through an Ingress, and no longer will."""
        before, after = _match(self._before, request), _match(self._after, request)
        return _leads_to(before, port) and not _leads_to(after, port)

    def dead_ends(self, services: Sequence[ServiceTimeline]) -> Iterator[str]:
        """In words. A path that did not work, or whose Service goes too, may be taken out."""
        for service in services:
            served = {(each.target, each.headers) for each in service.requests if 404 not in each.usual}
            for request in map(ingress_request, service.port.ingress_paths):
                if self.leads_away(request, service.port):
                    address, rule = _host(request) + request.target, _match(self._after, request)
                    if rule and not rule.port:
                        name = rule.service.partition("/")[2]
                        yield f"the Ingress for {address} leads to Service {name}, which is missing or lacks that port"
                    elif not rule and (request.target, request.headers) in served:
                        yield f"no Ingress serves {address} any longer, as {request.gateway} did"


def with_ingresses(staged: Release[Entry], written: Release[Entry], scope: str) -> Release[Entry]:
    """To be read and never applied: with those that a real cluster's drill leaves out, moved to its namespace."""
    return staged + [
        each.replaced(metadata={"name": each.key.name, "namespace": scope}) for each in written.of_kind(INGRESS)
    ]


def _rules(release: Release[Entry]) -> Rules:
    services = {each.key: each.stored for each in release.of_kind(SERVICE)}
    own_class = _created(OWN_CLASS["metadata"], OWN_CLASS["spec"])
    ingresses = [
        _created(each.key._asdict(), each.stored["spec"] | {"ingressClassName": OWN_CLASS["metadata"]["name"]})
        for each in release.of_kind(INGRESS)
    ]
    return Rules(decide(ingresses, [own_class], services.get, lambda _: None).rules)


def _created(metadata: Json, spec: Json) -> Json:
    return {"metadata": metadata | {"creationTimestamp": ""}, "spec": spec}


def _match(rules: Rules, request: Request) -> IngressRule | None:
    with suppress(Malformed):
        return rules.match(_host(request), request.target)
    return None


def _host(request: Request) -> str:
    return dict(request.headers).get("Host", "")


def _leads_to(rule: IngressRule | None, port: ServedPort) -> bool:
    return rule is not None and (rule.service, rule.port) == (str(port.service.key), port.port["port"])
