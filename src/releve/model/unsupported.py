"""What is stored but not acted on. The API says so in a Warning, rather than pretend."""

from collections.abc import Iterator
from typing import Any

from releve.model.kinds import DEPLOYMENT, POD, REPLICA_SET, SERVICE, Kind
from releve.model.types.meta import Fields

VOLUME_TYPES = frozenset(
    ["emptyDir", "hostPath", "configMap", "secret", "downwardAPI", "projected", "persistentVolumeClaim"]
)

_POD_FIELDS = ("runtimeClassName", "resourceClaims", "resources", "ephemeralContainers", "setHostnameAsFQDN")
_CONTAINER_FIELDS = ("volumeDevices", "resizePolicy")
_SERVICE_FIELDS = (
    "externalIPs",
    "loadBalancerIP",
    "loadBalancerSourceRanges",
    "loadBalancerClass",
    "trafficDistribution",
)


def warnings(kind: Kind[Any], obj: Fields) -> list[str]:
    if not kind.acted_on:
        return [f"Relève stores {kind.name} objects but does not act on them"]
    if kind is POD:
        paths = _in_pod(obj["spec"], "spec")
    elif kind in (DEPLOYMENT, REPLICA_SET):
        paths = _in_pod(obj["spec"]["template"]["spec"], "spec.template.spec")
    elif kind is SERVICE:
        paths = _in_service(obj["spec"])
    else:
        return []
    return [f"{path}: Relève stores this field but does not act on it" for path in paths]


def _set_among(names: tuple[str, ...], fields: Fields, path: str) -> list[str]:
    return [f"{path}.{name}" for name in names if fields.get(name)]


def _in_pod(spec: Fields, path: str) -> Iterator[str]:
    yield from _set_among(_POD_FIELDS, spec, path)
    for group in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(group) or ()):
            at = f"{path}.{group}[{index}]"
            yield from _set_among(_CONTAINER_FIELDS, container, at)
            yield from (
                f"{at}.ports[{n}].hostPort" for n, port in enumerate(container.get("ports", ())) if "hostPort" in port
            )
    for index, volume in enumerate(spec.get("volumes", ())):
        yield from (f"{path}.volumes[{index}].{type}" for type in volume if type != "name" and type not in VOLUME_TYPES)
        for number, source in enumerate(volume.get("projected", {}).get("sources") or ()):
            yield from _set_among(
                ("serviceAccountToken",), source, f"{path}.volumes[{index}].projected.sources[{number}]"
            )


def _in_service(spec: Fields) -> Iterator[str]:
    yield from _set_among(_SERVICE_FIELDS, spec, "spec")
    yield from (
        f"spec.{name}" for name in ("internalTrafficPolicy", "externalTrafficPolicy") if spec.get(name) == "Local"
    )
    yield from (
        f"spec.ports[{index}].protocol"
        for index, port in enumerate(spec.get("ports", ()))
        if port["protocol"] == "SCTP"
    )
