"""Which of a release's Services a drill can drive, and one of its own for manifests that have none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from releve.drill.settings import Unverifiable
from releve.failure import Failure
from releve.model.kinds import DEPLOYMENT, SERVICE, STATEFUL_SET
from releve.model.pods import serving_containers
from releve.model.services import is_headless, selects_pods
from releve.model.workloads import pod_labels
from releve.release.objects import Entry, Release
from releve.release.ports import (
    BACKING_PORTS,
    ServedPort,
    rolling_workloads,
    selects_pods_of,
    served_ports,
    workloads_behind,
)
from releve.release.removals import removed

_SIDE_PORT = re.compile(r"metrics|prometheus|admin|manage|debug|health")


class Choice(NamedTuple):
    ports: list[ServedPort]  # all of the old release's
    tried: list[ServedPort]  # those that are driven if the old version answers on them
    added: list[ServedPort]  # those of the new release alone that are tried once it is out
    untried: list[str]  # why each of the others is not


def choose_ports(old: Release[Entry], new: Release[Entry], wanted: Sequence[str], only_one: bool = False) -> Choice:
    """`wanted` are the values of --service."""
    if not rolling_workloads(old):
        raise Unverifiable("the manifests hold no Deployment, StatefulSet or DaemonSet")
    ports, services = served_ports(old), old.of_kind(SERVICE)
    named = [port for each in wanted for port in _named(each, ports, old)]
    reasons = {port: why for port in ports if (why := _why_not_driven(port, named, old, new))}
    unserved = [f"{each} {_why_no_port(each, old)}" for each in services if all(p.service is not each for p in ports)]
    if not (tried := [port for port in ports if port not in reasons]):
        found = "; ".join([*(f"{port} {why}" for port, why in reasons.items()), *unserved])
        raise Unverifiable(found or "there is no Service, and no port to supply one for: add one, or a containerPort")
    if only_one:
        tried = [best := max(tried, key=_is_for_clients)]
        reasons = {
            port: "is not behind the URL: choose it with --service" for port in ports if port is not best
        } | reasons
    added = [each for each in served_ports(new) if not each.counterpart(old)]
    known = [
        each for each in added if each.protocol in ("http", "grpc") and not (each.is_headless or wanted or only_one)
    ]
    reasons |= {each: "is new, so no old version tells what it should answer" for each in added if each not in known}
    notes = [*(f"{port} {why}" for port, why in reasons.items()), *unserved]
    return Choice(ports, tried, known, [f"{note}." for note in notes])


def _named(flag: str, ports: Sequence[ServedPort], release: Release[Entry]) -> list[ServedPort]:
    name, _, number = flag.partition(":")
    if not (services := [each for each in release.of_kind(SERVICE) if each.key.name == name]):
        raise Failure(f"the manifests have no Service named {name}")
    if not (own := [each for each in ports if each.service in services and not each.is_headless]):
        raise Unverifiable(f"{services[0]} {_why_no_port(services[0], release)}")
    if not (own := [each for each in own if number in ("", str(each.port["port"]), each.port.get("name"))]):
        raise Failure(f"Service {name} has no TCP port {number}")
    return own


def _why_not_driven(port: ServedPort, named: Sequence[ServedPort], old: Release[Entry], new: Release[Entry]) -> str:
    if named:
        return "" if port in named else f"is not driven: add --service {port.address}"
    if port.is_headless:
        return _why_no_port(port.service, old)
    if port.service in removed(old, new):
        return "is removed by this release"
    return "is a database's or the like, and is judged only by the pods that use it" if port.protocol == "other" else ""


def _why_no_port(service: Entry, release: Release[Entry]) -> str:
    if not workloads_behind(service, release):
        return "selects the pods of no Deployment, StatefulSet or DaemonSet"
    return "is headless, so nothing routes it" if is_headless(service.stored) else "has no TCP port"


def _is_for_clients(port: ServedPort) -> tuple[bool, ...]:
    is_open = bool(port.ingress_paths) or port.service.stored["spec"]["type"] != "ClusterIP"
    return is_open, not _SIDE_PORT.search(f"{port.port.get('name')} {port.port['targetPort']}"), port.protocol == "http"


def missing_service(release: Release[Entry]) -> Entry | None:
    """A Service for the first Deployment with a port and none, unless the manifests' own were meant to be driven."""
    services = [each for each in release.of_kind(SERVICE) if selects_pods(each.stored)]
    if not all(_is_for_a_backend(service, release) for service in services):
        return None
    for deployment in release.of_kind(DEPLOYMENT):
        is_served = any(selects_pods_of(service, deployment) for service in services)
        if not is_served and (service := _service_for(deployment)) and not release.counterpart(service):
            return service
    return None


def _is_for_a_backend(service: Entry, release: Release[Entry]) -> bool:
    """A database or the like. A Service that selects nothing is more likely a mistake, and must not be hidden."""
    behind, ports = workloads_behind(service, release), service.stored["spec"].get("ports", ())
    is_stateful = all(each.kind is STATEFUL_SET for each in behind)
    return bool(behind) and (is_stateful or all(port["port"] in BACKING_PORTS for port in ports))


def _service_for(deployment: Entry) -> Entry | None:
    containers = serving_containers(deployment.stored["spec"]["template"]["spec"])
    probed = [each.get("readinessProbe", {}).get("httpGet", {}).get("port") for each in containers]
    declared = [p["containerPort"] for each in containers for p in each.get("ports", ()) if p["protocol"] == "TCP"]
    if not (target := next((port for port in (*probed, *declared) if port and port not in BACKING_PORTS), None)):
        return None
    labels = deployment.stored["spec"]["selector"].get("matchLabels") or pod_labels(deployment.object)
    name = re.sub(r"^(?=\d)", "s", deployment.key.name.replace(".", "-"))[:63].rstrip("-")
    metadata = {"name": name, "namespace": deployment.key.namespace}
    spec = {"selector": labels, "ports": [{"port": 80, "targetPort": target}]}
    return Entry({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
