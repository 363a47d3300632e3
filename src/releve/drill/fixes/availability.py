"""Fixes that keep a pod ready throughout, and send it traffic no sooner than it can serve."""

from collections import Counter
from collections.abc import Iterator, Sequence

from releve.drill.evidence.causes import Loss
from releve.drill.evidence.timeline import ServiceTimeline
from releve.drill.fixes.drafts import PodDraft
from releve.drill.fixes.inputs import Fix, FixInputs, container_in
from releve.drill.fixes.ports import keep_the_port, name_the_port, ports_heard
from releve.drill.fixes.pre_stop import backends
from releve.drill.fixes.starting import timings_of
from releve.model.kinds import BUDGET
from releve.model.objects import clone
from releve.model.rounding import rolling_bounds
from releve.model.selectors import Selector
from releve.model.types.meta import Json
from releve.model.workloads import pod_labels
from releve.release.objects import Entry
from releve.release.ports import selects_pods_of, served_ports, workloads_behind

_PORT_FIELDS = (("number", "port"), ("name", "name"))  # as an Ingress and as a Service spell them


def probe_that_means_it(inputs: FixInputs, losses: Sequence[Loss]) -> Iterator[Fix]:
    path = _path_to_probe(inputs.service, losses)
    return (_add_probe(inputs, entry, path) for entry in inputs.arriving)


def _path_to_probe(service: ServiceTimeline, losses: Sequence[Loss]) -> str | None:
    """That of the GET which failed most, among those that work once the pod is warm."""
    wanting = Counter(loss.result.request for loss in losses if loss.result.status and loss.service is service)
    working = {result.request for result in service.results.served if 200 <= result.status < 400}
    requests = [service.requests[index] for index, _ in wanting.most_common() or [(0, 0)] if index in working]
    # A probe would go without the headers and the variables of a user's request.
    fit = (each for each in requests if each.is_default or not (each.headers or each.variables))
    return next((request.target for request in fit if request.method == "GET"), None)


def _add_probe(inputs: FixInputs, entry: Entry, path: str | None) -> Fix:
    listener, port = inputs.port.listener(entry), inputs.port.port["targetPort"]
    is_probed_so = inputs.port.readiness(entry).get("path") == path if path else listener.is_probed
    is_passed_on = is_probed_so or not path
    if listener.is_probed and is_passed_on and (fix := _probe_the_backends(PodDraft(inputs, entry))):
        return fix
    if is_probed_so:
        return Fix("routed-before-ready", "Make the readiness path fail until the app can serve every request.")
    scheme = {"scheme": "HTTPS"} if inputs.port.speaks_tls else {}
    action: Json = {"httpGet": {"path": path, "port": port, **scheme}} if path else {"tcpSocket": {"port": port}}

    def edit(deployment: Json) -> None:
        container = container_in(deployment, listener.container["name"])
        container["readinessProbe"] = action | timings_of(container.get("readinessProbe") or {"periodSeconds": 2})

    advice = "Give the container a readiness probe that passes only once it can serve."
    return inputs.change("routed-before-ready", advice, entry, edit)


def _probe_the_backends(pod: PodDraft) -> Fix | None:
    """A pod is ready once each container is, and one with no probe is at once."""
    names = []
    for container in backends(pod):
        tree, declared = pod.tree_of(container), [each["containerPort"] for each in container.get("ports", ())]
        ports = ports_heard(pod.stopped, container["name"]) if tree and tree.is_in_container else declared
        if ports and not container.keys() & {"readinessProbe", "startupProbe"}:
            pod.set(container, readinessProbe={"tcpSocket": {"port": ports[0]}, "periodSeconds": 2})
            names.append(container["name"])
    advice = f"The pod is ready before {' and '.join(names)} listens. Give that a readiness probe too."
    return pod.fix("routed-before-ready", advice) if names else None


def keep_a_pod_ready(inputs: FixInputs, losses: Sequence[Loss]) -> Iterator[Fix]:
    if inputs.scenario in ("drain", "kill-pod"):
        fixes = [fix for entry in inputs.arriving for fix in _survive_a_loss(inputs, entry)]
    else:
        fixes = [
            fix
            for entry in inputs.arriving
            for fix in (*_select_both(inputs, entry), *_surge_first(inputs, entry), *_outlast_the_only_pod(entry))
        ]
        fixes += [*_lead_back(inputs), *keep_the_port(inputs)]
        after = inputs.port.counterpart(inputs.new)
        if after and after.listener(inputs.port.workloads[0]).port is None:  # the old pods lack its targetPort's name
            fixes += name_the_port(inputs, losses, cause="no-endpoints")
    yield from fixes or [Fix("no-endpoints", "Keep a pod ready throughout: see what made the last ready one leave.")]


def _lead_back(inputs: FixInputs) -> Iterator[Fix]:
    """For an Ingress whose paths led here, and now name a Service or a port that the release lacks."""
    ports = [(each.service.key.name, each.port) for each in served_ports(inputs.new)]
    offered = [{"name": name, "port": {field: port.get(key)}} for name, port in ports for field, key in _PORT_FIELDS]
    here = {"name": inputs.port.service.key.name, "port": {"number": inputs.port.port["port"]}}
    paths = {each.path for each in inputs.port.ingress_paths}

    def astray(ingress: Json) -> list[Json]:
        rules = (path for rule in ingress["spec"].get("rules") or () for path in rule.get("http", {}).get("paths", ()))
        backends = (each["backend"] for each in rules if each.get("path", "/") in paths)
        return [each for each in backends if each.get("service", here) not in offered]

    def edit(ingress: Json) -> None:
        for backend in astray(ingress):
            backend["service"] = clone(here)

    for old in dict.fromkeys(each.ingress for each in inputs.port.ingress_paths):
        if (ingress := inputs.new.counterpart(old)) and here in offered and astray(ingress.object):
            advice = f"{ingress} names a Service or a port that the release lacks. Have it lead to {inputs.port}."
            yield inputs.change("no-endpoints", advice, ingress, edit)


def _surge_first(inputs: FixInputs, entry: Entry) -> Iterator[Fix]:
    spec = entry.stored["spec"]

    def edit(deployment: Json) -> None:
        strategy = deployment["spec"].get("strategy") or {}
        surge = {} if rolling_bounds(spec)[0] and strategy.get("rollingUpdate") else {"maxSurge": 1}
        rolling = (strategy.get("rollingUpdate") or {}) | surge | {"maxUnavailable": 0}
        deployment["spec"]["strategy"] = strategy | {"type": "RollingUpdate", "rollingUpdate": rolling}

    is_as_written = not entry.manifest or entry.manifest.object["kind"] == entry.object["kind"]
    if (
        is_as_written
        and "strategy" in spec
        and spec["replicas"]
        and (spec["strategy"]["type"] == "Recreate" or rolling_bounds(spec)[1] >= spec["replicas"])
    ):
        advice = "Start a new pod before an old one stops, if the two versions can run side by side."
        yield inputs.change("no-endpoints", advice, entry, edit)


def _outlast_the_only_pod(entry: Entry) -> Iterator[Fix]:
    """A StatefulSet stops a pod before it starts its successor."""
    if "strategy" not in (spec := entry.stored["spec"]) and spec.get("replicas") == 1:
        yield Fix(
            "no-endpoints",
            f"{entry} has one pod, which stops before its successor starts."
            " Run two if the app can, or have its clients wait and retry.",
        )


def _select_both(inputs: FixInputs, entry: Entry) -> Iterator[Fix]:
    service = inputs.new.counterpart(inputs.port.service) or inputs.port.service
    old, successors = inputs.old.counterpart(entry) or entry, workloads_behind(service, inputs.new)
    entry = successors[0] if successors and not inputs.new.counterpart(entry) else entry  # it has been renamed
    if selects_pods_of(service, entry) and selects_pods_of(service, old):
        return
    before, after = pod_labels(old.stored), pod_labels(entry.stored)
    shared = {name: value for name, value in after.items() if before.get(name) == value}
    kept = {name: shared[name] for name in service.stored["spec"].get("selector", {}) if name in shared}
    strangers = [
        pod_labels(each.object)
        for each in (*inputs.old.workloads, *inputs.new.workloads)
        if each.key.namespace == service.key.namespace
        and each not in (old, entry)
        and not (selects_pods_of(service, each) or selects_pods_of(inputs.port.service, each))
    ]
    exact = [each for each in (kept, shared) if each and not any(each.items() <= other.items() for other in strangers)]
    advice = "Have the Service select only labels that the old and the new pods share."
    if exact:
        yield inputs.change("no-endpoints", advice, service, lambda obj: obj["spec"].update(selector=exact[0]))
    else:
        yield Fix("no-endpoints", f"{advice} None is theirs alone: add one to both, and ship the old side's first.")


def _survive_a_loss(inputs: FixInputs, entry: Entry) -> Iterator[Fix]:
    spec = entry.stored["spec"]
    if spec.get("replicas", 2) < 2:
        yield _second_replica(inputs, entry)
    budgets = (Selector.of(each.stored["spec"].get("selector")) for each in inputs.new.of_kind(BUDGET))
    is_budgeted = any(budget.matches(pod_labels(entry.stored)) for budget in budgets)
    if inputs.scenario == "drain" and entry.manifest and not is_budgeted:
        written = entry.manifest.object["metadata"]
        metadata = {key: written[key] for key in ("name", "namespace") if key in written}
        rule = {"maxUnavailable": 1, "selector": clone(spec["selector"])}
        budget = {"apiVersion": BUDGET.api_version, "kind": BUDGET.name, "metadata": metadata, "spec": rule}
        advice = "Add a disruption budget, so that a drain takes one pod at a time."
        yield Fix("no-endpoints", advice, inputs.patches.append(entry.manifest, budget))


def _second_replica(inputs: FixInputs, entry: Entry) -> Fix:
    why = "so that one serves while the other is replaced"
    as_written = entry.manifest.object if entry.manifest else entry.object
    if as_written["spec"].get("replicas") != entry.object["spec"].get("replicas"):  # it was given its autoscaler's
        return Fix("no-endpoints", f"Raise the autoscaler's minReplicas to 2, {why}.")
    return inputs.change("no-endpoints", f"Run two replicas, {why}.", entry, lambda obj: obj["spec"].update(replicas=2))
