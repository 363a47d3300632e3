"""A pod's containers."""

from releve.model import names
from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import (
    PROTOCOLS,
    Errors,
    descending,
    items,
    named,
    one_of,
    port,
    required,
    required_name,
    unique,
)
from releve.model.validation.environment import check_environment
from releve.model.validation.probes import PROBES, check_probes_and_hooks
from releve.model.validation.resources import check_resources
from releve.model.validation.security import check_container_context


def check_containers(spec: Fields, volumes: Fields, path: str) -> Errors:
    """`volumes` holds the pod's valid volumes, by name."""
    grace = spec["terminationGracePeriodSeconds"]
    taken_names: set[str] = set()
    host_ports: set[str] = set()
    yield from required(spec, path, "containers")
    for container, at in items(spec, "containers", path):
        yield from _check_container(container, spec, volumes, at)
        yield from unique(container["name"], taken_names, f"{at}.name")
        yield from check_probes_and_hooks(container, grace, at)
        yield from _check_ports(container, host_ports, at)

    for container, at in items(spec, "initContainers", path):
        yield from _check_container(container, spec, volumes, at)
        yield from unique(container["name"], taken_names, f"{at}.name")
        yield from _check_ports(container, set(), at)
        if container.get("restartPolicy") == "Always":
            yield from check_probes_and_hooks(container, grace, at)
        else:
            for name in filter(container.__contains__, ("lifecycle", *PROBES)):
                yield FieldError.forbidden(
                    f"{at}.{name}", "may not be set for init containers without restartPolicy=Always"
                )


def _check_container(container: Fields, spec: Fields, volumes: Fields, path: str) -> Errors:
    yield from required_name(names.dns_label, container["name"], f"{path}.name")
    yield from required(container, path, "image")
    yield from one_of(("File", "FallbackToLogsOnError"), container, "terminationMessagePolicy", path)
    yield from one_of(("Always", "IfNotPresent", "Never"), container, "imagePullPolicy", path)
    yield from check_environment(container, path)
    if "volumeMounts" in container:
        yield from _check_mounts(container, volumes, path)
    for device, at in items(container, "volumeDevices", path):
        yield from _check_device(device, volumes, at)
    if container["resources"]:
        yield from check_resources(container["resources"], spec, f"{path}.resources")
    for policy in container.get("resizePolicy", ()):
        if policy["resourceName"] not in ("cpu", "memory"):
            yield FieldError.not_supported(f"{path}.resizePolicy", policy["resourceName"], ("cpu", "memory"))
        if (restart := policy["restartPolicy"]) not in (choices := ("NotRequired", "RestartContainer")):
            yield FieldError.not_supported(f"{path}.resizePolicy", restart, choices)
    if "securityContext" in container:
        yield from check_container_context(container["securityContext"], spec, f"{path}.securityContext")


def _check_ports(container: Fields, host_ports: set[str], path: str) -> Errors:
    taken_names: set[str] = set()
    for each, at in items(container, "ports", path):
        if name := each.get("name"):
            yield from named(names.port_name, name, f"{at}.name") or unique(name, taken_names, f"{at}.name")
        yield from required(each, at, "containerPort") or port(each["containerPort"], f"{at}.containerPort")
        yield from one_of(PROTOCOLS, each, "protocol", at)
        if number := each.get("hostPort"):
            yield from port(number, f"{at}.hostPort")
            yield from unique(f"{each['protocol']}/{each.get('hostIP', '')}/{number}", host_ports, f"{at}.hostPort")


def _check_device(device: Fields, volumes: Fields, path: str) -> Errors:
    yield from required(device, path, "name", "devicePath")
    if (name := device["name"]) not in volumes:
        yield FieldError.not_found(f"{path}.name", name)
    elif not volumes[name].keys() & {"persistentVolumeClaim", "ephemeral"}:
        why = "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode"
        yield FieldError.invalid(f"{path}.name", name, why)


def _check_mounts(container: Fields, volumes: Fields, path: str) -> Errors:
    mount_points = set()
    for mount, at in items(container, "volumeMounts", path):
        yield from required(mount, at, "name", "mountPath")
        if mount["name"] not in volumes:
            yield FieldError.not_found(f"{at}.name", mount["name"])
        if mount["mountPath"] in mount_points:
            yield FieldError.invalid(f"{at}.mountPath", mount["mountPath"], "must be unique")
        mount_points.add(mount["mountPath"])
        if "subPath" in mount and "subPathExpr" in mount:
            why = "subPathExpr and subPath are mutually exclusive"
            yield FieldError.invalid(f"{at}.subPathExpr", mount["subPathExpr"], why)
        yield from _check_mount_options(mount, container, f"{path}.volumeMounts")


def _check_mount_options(mount: Fields, container: Fields, path: str) -> Errors:
    """Kubernetes reports these without the mount's index."""
    for name in ("subPath", "subPathExpr"):
        if name in mount:
            yield from descending(mount[name], f"{path}.{name}")
    yield from one_of(("Bidirectional", "HostToContainer", "None"), mount, "mountPropagation", path)
    if mount.get("mountPropagation") == "Bidirectional" and not container.get("securityContext", {}).get("privileged"):
        why = "Bidirectional mount propagation is available only to privileged containers"
        yield FieldError.forbidden(f"{path}.mountPropagation", why)
    yield from one_of(("Disabled", "Enabled", "IfPossible"), mount, "recursiveReadOnly", path)
    if mount.get("recursiveReadOnly") in ("Enabled", "IfPossible") and not mount.get("readOnly"):
        yield FieldError.forbidden(f"{path}.recursiveReadOnly", "may only be specified when readOnly is true")
