"""Pods and pod templates."""

import re

from releve.model import names
from releve.model.errors import FieldError
from releve.model.types.meta import Fields, Json
from releve.model.validation.basics import Errors, between, ip, items, named, one_of, optional_name
from releve.model.validation.containers import check_containers
from releve.model.validation.metadata import check_annotations, check_labels
from releve.model.validation.resources import check_resources
from releve.model.validation.scheduling import check_scheduling
from releve.model.validation.security import check_pod_context, check_profile_annotations
from releve.model.validation.volumes import check_volumes

_GROUPS = ("containers", "initContainers")
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_DNS_POLICIES = ("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
_NAMES = {
    **dict.fromkeys(("serviceAccountName", "nodeName", "priorityClassName", "runtimeClassName"), names.dns_subdomain),
    **dict.fromkeys(("hostname", "subdomain"), names.dns_label),
}
_WHAT_MAY_CHANGE = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)


def check_template(template: Fields, path: str) -> Errors:
    metadata, spec = template["metadata"], template["spec"]
    yield from check_labels(metadata.get("labels", {}), f"{path}.labels")
    if "annotations" in metadata:
        yield from check_annotations(metadata["annotations"], f"{path}.annotations")
        yield from _check_pod_annotations(metadata["annotations"], spec, f"{path}.annotations")
    yield from _check_spec(spec, f"{path}.spec")
    if "ephemeralContainers" in spec:
        yield FieldError.forbidden(
            f"{path}.spec.ephemeralContainers", "ephemeral containers not allowed in pod template"
        )


def check_pod(pod: Fields) -> Errors:
    spec = pod["spec"]
    yield from _check_pod_annotations(pod["metadata"].get("annotations", {}), spec, "metadata.annotations")
    yield from _check_spec(spec, "spec")
    for group in _GROUPS:
        for container, at in items(spec, group, "spec"):
            if (image := container.get("image", "")) != image.strip():
                yield FieldError.invalid(f"{at}.image", image, "must not have leading or trailing whitespace")
    if "nodeName" in spec and "schedulingGates" in spec:
        yield FieldError.forbidden("spec.nodeName", "cannot be set until all schedulingGates have been cleared")
    if "ephemeralContainers" in spec:
        yield FieldError.forbidden("spec.ephemeralContainers", "cannot be set on create")


def _check_pod_annotations(annotations: Fields, spec: Fields, path: str) -> Errors:
    yield from check_profile_annotations(annotations, spec, path)
    cost = annotations.get(_DELETION_COST, "0")
    if not re.fullmatch("0|-[0-9]{1,10}|[1-9][0-9]{0,9}", cost) or not -(2**31) <= int(cost) < 2**31:
        yield FieldError.invalid(f"{path}[{_DELETION_COST}]", cost, "must be a 32bit integer")


def _check_spec(spec: Fields, path: str) -> Errors:
    volumes = yield from check_volumes(spec, path)
    yield from check_containers(spec, volumes, path)
    yield from one_of(("Always", "OnFailure", "Never"), spec, "restartPolicy", path)
    yield from check_pod_context(spec, path)
    yield from check_scheduling(spec, path)
    yield from _check_network(spec, path)
    for name, check in _NAMES.items():
        if name in spec:
            yield from optional_name(check, spec, name, path)
    for gate, at in items(spec, "readinessGates", path):
        yield from named(names.qualified_name, gate["conditionType"], f"{at}.conditionType")
    yield from between(1, 2**31 - 1, spec.get("activeDeadlineSeconds", 1), f"{path}.activeDeadlineSeconds")
    yield from one_of(("PreemptLowerPriority", "Never"), spec, "preemptionPolicy", path)
    if "resources" in spec:
        yield from check_resources(spec["resources"], spec, f"{path}.resources")
    for claim, at in items(spec, "resourceClaims", path):
        if ("resourceClaimName" in claim) == ("resourceClaimTemplateName" in claim):
            yield FieldError.invalid(at, claim, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
    if (system := spec.get("os", {}).get("name")) == "":
        yield FieldError.required(f"{path}.os.name")
    elif system not in (None, "linux", "windows"):
        yield FieldError.not_supported(f"{path}.os", system, ("linux", "windows"))


def _check_network(spec: Fields, path: str) -> Errors:
    yield from one_of(_DNS_POLICIES, spec, "dnsPolicy", path)
    if spec["dnsPolicy"] == "None":
        if "dnsConfig" not in spec:
            yield FieldError.required(f"{path}.dnsConfig", "must provide `dnsConfig` when `dnsPolicy` is None")
        elif "nameservers" not in spec["dnsConfig"]:
            why = "must provide at least one DNS nameserver when `dnsPolicy` is None"
            yield FieldError.required(f"{path}.dnsConfig.nameservers", why)
    if "dnsConfig" in spec:
        yield from _check_resolver(spec["dnsConfig"], f"{path}.dnsConfig")
    for alias, at in items(spec, "hostAliases", path):
        yield from ip(alias["ip"], f"{at}.ip")
        for hostname, hostname_path in items(alias, "hostnames", at):
            yield from named(names.dns_subdomain, hostname, hostname_path)
    for container, container_path in items(spec, "containers", path) if spec.get("hostNetwork") else ():
        for port, at in items(container, "ports", container_path):
            if port.get("hostPort", port["containerPort"]) != port["containerPort"]:
                why = "must match `containerPort` when `hostNetwork` is true"
                yield FieldError.invalid(f"{at}.hostPort", port["hostPort"], why)


def _check_resolver(config: Fields, path: str) -> Errors:
    for name, limit, noun in (("nameservers", 3, "nameservers"), ("searches", 32, "search paths")):
        if len(config.get(name, ())) > limit:
            yield FieldError.invalid(f"{path}.{name}", config[name], f"must not have more than {limit} {noun}")
    for server, at in items(config, "nameservers", path):
        yield from ip(server, at)
    for domain, at in items(config, "searches", path):
        if domain != ".":
            yield from named(names.search_domain, domain.removesuffix("."), at)
    for option, at in items(config, "options", path):
        if "name" not in option:
            yield FieldError.required(at, "must not be empty")


def check_pod_update(pod: Fields, old: Fields) -> Errors:
    spec, before = pod["spec"], old["spec"]
    if spec == before:
        return
    for group in _GROUPS:
        if len(spec.get(group) or ()) != len(before.get(group) or ()):
            yield FieldError.forbidden(f"spec.{group}", "pod updates may not add or remove containers")
            return
    if (deadline_before := before.get("activeDeadlineSeconds")) is not None:
        if (deadline := spec.get("activeDeadlineSeconds")) is None:
            yield FieldError.invalid(
                "spec.activeDeadlineSeconds", None, "must not update from a positive integer to nil value"
            )
        elif deadline > deadline_before:
            yield FieldError.invalid(
                "spec.activeDeadlineSeconds", deadline, "must be less than or equal to previous value"
            )
    if not _tolerated(spec) >= _tolerated(before):
        yield FieldError.forbidden(
            "spec.tolerations", "existing toleration can not be modified except its tolerationSeconds"
        )
    gates_before = {gate["name"] for gate in before.get("schedulingGates", ())}
    for gate, at in items(spec, "schedulingGates", "spec"):
        if gate["name"] not in gates_before:
            why = f"only deletion is allowed, but found new scheduling gate '{gate['name']}'"
            yield FieldError.forbidden(f"{at}.name", why)
    may_change = {"activeDeadlineSeconds", "tolerations", "schedulingGates"}
    if gates_before:  # until it is scheduled, a gated pod may be steered
        may_change |= {"nodeSelector", "affinity"}
    if _fixed(spec, may_change) != _fixed(before, may_change):
        yield FieldError.forbidden("spec", _WHAT_MAY_CHANGE)


def _tolerated(spec: Fields) -> set[tuple[str, ...]]:
    parts = ("key", "operator", "value", "effect")
    return {tuple(toleration.get(part, "") for part in parts) for toleration in spec.get("tolerations", ())}


def _fixed(spec: Fields, may_change: set[str]) -> Json:
    without_images = {group: [{**container, "image": ""} for container in spec.get(group) or ()] for group in _GROUPS}
    return {name: value for name, value in spec.items() if name not in may_change} | without_images
