"""The fix for a Service that sends traffic to a port on which a pod does not listen."""

from collections.abc import Callable, Iterator, Sequence

from releve.drill.evidence.causes import Cause, Loss
from releve.drill.evidence.pods import PodTimeline
from releve.drill.fixes.inputs import Fix, FixInputs, container_in
from releve.model.pods import port_number
from releve.model.types.meta import Json
from releve.release.ports import Listener

_NAME = "serving"


def name_the_port(
    inputs: FixInputs, losses: Sequence[Loss], heard: int | None = None, cause: Cause = "port-not-served"
) -> Iterator[Fix]:
    """A named `targetPort` is looked up in each pod, so the old and the new can listen on different ports.

    `heard` is the port on which the new pods were seen to listen.
    """
    old, new = inputs.port.workloads[0], inputs.arriving[0]
    after = inputs.port.counterpart(inputs.new) or inputs.port
    before_listener, after_listener = inputs.port.listener(old), _real_listener(after.listener(new))
    heard = heard or _only_port_heard(inputs, after_listener)
    after_listener = after_listener._replace(port=heard or after_listener.port)
    is_same = after_listener.port == before_listener.port and after.port["targetPort"] == inputs.port.port["targetPort"]
    if new is old or not after_listener.port or is_same:
        yield Fix(cause, f"Have the app listen on the `targetPort` of {after}, on every address.")
        return
    known = _name_of(before_listener)
    name = known or _name_of(after_listener) or _NAME

    def retarget(service: Json) -> None:
        next(each for each in service["spec"]["ports"] if each["port"] == after.port["port"])["targetPort"] = name

    advice = f"Make `targetPort` the name {name}: each pod then gets traffic on its own port of that name."
    if after.port["targetPort"] != name:
        yield inputs.change(cause, advice, after.service, retarget)
    if _name_of(after_listener) != name:
        advice = f"Name port {after_listener.port} of the new pods {name}."
        yield inputs.change(cause, advice, new, _naming(after_listener, name))
    if not known:
        advice = f"First ship the old version with its port {before_listener.port} named {name}."
        yield inputs.change(cause, advice, old, _naming(before_listener, name))


def keep_the_port(inputs: FixInputs) -> Iterator[Fix]:
    """For a Service that no longer offers the port that its clients call."""
    service, number = inputs.new.counterpart(inputs.port.service), inputs.port.port["port"]
    ports = service.stored["spec"].get("ports", ()) if service else ()
    if not (service and ports) or any(each["port"] == number for each in ports):
        return

    def edit(obj: Json) -> None:
        for each in obj["spec"]["ports"]:
            each.setdefault("name", f"port-{each['port']}")
        target = (ports[0] if len(ports) == 1 else inputs.port.port)["targetPort"]
        obj["spec"]["ports"].append({"name": f"port-{number}", "port": number, "targetPort": target})

    advice = f"{service} no longer has port {number}. Offer it beside the new one until no client calls it."
    yield inputs.change("no-endpoints", advice, service, edit)


def ports_heard(history: PodTimeline, container: str, is_local: bool = False) -> list[int]:
    """Those on which it was seen to listen: to other pods or, with `is_local`, to its own alone."""
    tree = history.runs[container].tree
    sockets = tree.listeners if tree and tree.is_in_container else []
    return sorted({each.port for each in sockets if each.port and each.is_local == is_local})


def _only_port_heard(inputs: FixInputs, listener: Listener) -> int | None:
    """Of the new pods."""
    news = (each for each in inputs.service.histories.values() if each.is_new)
    ports = {port for each in news for port in ports_heard(each, listener.container["name"])}
    return ports.pop() if len(ports) == 1 else None


def _real_listener(listener: Listener) -> Listener:
    """Where the Service has stayed behind, the probe or the only declared port tells where the app went."""
    container = listener.container
    if listener.is_probed or listener.declares_port:
        return listener
    probe: Json = dict(container.get("readinessProbe", {}))
    probed = (
        port_number([container], each["port"]) for each in probe.values() if isinstance(each, dict) and "port" in each
    )
    declared = [each["containerPort"] for each in container.get("ports", ())]
    return Listener(container, declared[0] if len(declared) == 1 else next(probed, None))


def _name_of(listener: Listener) -> str:
    ports = listener.container.get("ports", ())
    return next((each.get("name", "") for each in ports if each["containerPort"] == listener.port), "")


def _naming(listener: Listener, name: str) -> Callable[[Json], None]:
    def edit(workload: Json) -> None:
        container = container_in(workload, listener.container["name"])
        ports = container["ports"] = container.get("ports") or []
        if named := [each for each in ports if each.get("name") == name]:
            named[0]["containerPort"] = listener.port
        elif unnamed := [each for each in ports if each["containerPort"] == listener.port and not each.get("name")]:
            unnamed[0]["name"] = name
        else:
            ports.append({"name": name, "containerPort": listener.port})

    return edit
