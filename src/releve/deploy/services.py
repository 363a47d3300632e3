"""When a Service is written, so that it always leads to pods that serve; and the releases for which no time will do."""

from collections.abc import Iterator

from releve.model.ingresses import service_backends
from releve.model.kinds import INGRESS, SERVICE
from releve.model.pods import is_active
from releve.model.services import selects_pods
from releve.model.types.meta import Json
from releve.model.workloads import pod_labels, pod_spec
from releve.release.comparison import Comparison
from releve.release.objects import Entry, Release, ignored_rules
from releve.release.ports import (
    rolling_workloads,
    selects,
    selects_pods_of,
    served_ports,
    workloads_behind,
)
from releve.release.relations import may_run_pods


def written_last(change: Comparison) -> list[Entry]:
    """Services that move, unless the new spec suits the old pods and only it suits the new ones. Ingresses likewise."""
    services = [
        new
        for old, new in change.moved_services
        if change.misses_old_pods(old, new) or not change.misses_new_pods(old, new)
    ]
    return services + [each for each in change.release.of_kind(INGRESS) if services_gained_by(each, change)]


def services_gained_by(ingress: Entry, change: Comparison) -> list[Entry]:
    """The new Services to which an Ingress that runs will lead."""
    backends = service_backends(ingress.stored) if change.old.counterpart(ingress) else ()
    named = filter(None, (change.named(SERVICE, ingress, each.service["name"]) for each in backends))
    return [each for each in dict.fromkeys(named) if not change.old.counterpart(each)]


def certain_outages(change: Comparison) -> Iterator[str]:
    for service in change.new.of_kind(SERVICE):
        if selects_pods(service.stored) and not _is_meant(service) and _is_emptied(service, change):
            selector = ",".join(f"{name}={value}" for name, value in service.stored["spec"]["selector"].items())
            yield _at(service, f"{service} would have no endpoints: no pod of this release or that runs has {selector}")
    for port in served_ports(change.new):
        before = port.counterpart(change.old)
        was_served = before and any(before.listener(each).port for each in before.workloads)
        if was_served and not _is_meant(port.service) and not any(port.listener(each).port for each in port.workloads):
            yield _at(
                port.service, f"{port} would have no endpoints: no pod has a port named {port.port['targetPort']}"
            )
    for ingress in change.new.of_kind(INGRESS) if change.has_all_services else ():
        yield from _paths_cut_off(ingress, change)


def _paths_cut_off(ingress: Entry, change: Comparison) -> Iterator[str]:
    old = change.old.counterpart(ingress)
    if not old or _is_meant(ingress) or any(not each.kind and may_run_pods(each) for each in change.release):
        return
    served = {(b.host, b.path) for b in service_backends(old.stored) if _is_offered(b.service, ingress, change.old)}
    for host, path, backend, _ in service_backends(ingress.stored):
        port = backend["port"].get("name") or backend["port"].get("number")
        is_action = port == "use-annotation"  # AWS's load balancer controller reads it
        if (host, path) in served and not (is_action or _is_offered(backend, ingress, change.new)):
            why = f"there is no Service {backend['name']} with the port {port}"
            yield _at(ingress, f"{ingress} would lead {host}{path} nowhere: {why}")


def _is_offered(backend: Json, ingress: Entry, release: Release[Entry]) -> bool:
    named = [each for each in release.of_kind(SERVICE) if each.key == (ingress.key.namespace, backend["name"])]
    return any(
        spec.get("type") == "ExternalName"
        or any(
            backend["port"] in ({"number": each["port"]}, {"name": each.get("name")}) for each in spec.get("ports", ())
        )
        for spec in (each.stored["spec"] for each in named)
    )


def _is_emptied(service: Entry, change: Comparison) -> bool:
    """A new Service may be for pods that come later, unless a workload of the release is left without one."""
    beside = change.new.where(lambda each: each.key.namespace == service.key.namespace)
    if any(selects(service, pod_labels(each.object)) for each in beside.workloads):
        return False
    replaced = [
        pod for each in rolling_workloads(change.old) if selects_pods_of(service, each) for pod in change.pods_of(each)
    ]
    if any(is_active(pod) and pod not in replaced for pod in change.pods_behind(service)):
        return False
    if any(not each.kind and may_run_pods(each) for each in beside):
        return False
    if old := change.old.counterpart(service):
        if workloads_behind(old, change.old) or any(map(is_active, change.pods_behind(old))):
            return True
        if old.stored["spec"].get("selector") == service.stored["spec"]["selector"]:
            return False
    meant = [
        each
        for each in rolling_workloads(beside)
        if not change.old.counterpart(each) or (change.release.counterpart(each) and _declares_ports(each))
    ]
    return any(not any(selects_pods_of(other, each) for other in beside.of_kind(SERVICE)) for each in meant)


def _declares_ports(workload: Entry) -> bool:
    return any(each.get("ports") for each in pod_spec(workload.stored)["containers"])


def _is_meant(service: Entry) -> bool:
    """By the annotation that silences `check`."""
    return not {"service-emptied", "selects-nothing"}.isdisjoint(ignored_rules(service.object))


def _at(service: Entry, text: str) -> str:
    return f"{service.place}: {text}".removeprefix(": ")
