"""The security contexts of pods and containers."""

import re

from releve.model.errors import FieldError
from releve.model.pod_security import APPARMOR_ANNOTATION
from releve.model.types.meta import Fields
from releve.model.validation.basics import Errors, between, descending, items, one_of, unique

_LARGEST_ID = 2**31 - 1
_SYSCTL_PART = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_SYSCTL = rf"^({_SYSCTL_PART}[\./])*{_SYSCTL_PART}$"
_SECCOMP_ANNOTATIONS = ("seccomp.security.alpha.kubernetes.io/pod", "container.seccomp.security.alpha.kubernetes.io/")
_PROFILE_TYPES = ("Localhost", "RuntimeDefault", "Unconfined")


def check_pod_context(spec: Fields, path: str) -> Errors:
    context, at = spec["securityContext"], f"{path}.securityContext"
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        why = "ShareProcessNamespace and HostPID cannot both be enabled"
        yield FieldError.invalid(f"{at}.shareProcessNamespace", True, why)
    if spec.get("hostUsers") is False:
        for name, blamed in (("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")):
            if spec.get(name):
                yield FieldError.forbidden(f"{path}.{blamed}", "when `hostUsers` is false")
    if not context:
        return
    yield from _check_shared_settings(context, at)
    yield from between(0, _LARGEST_ID, context.get("fsGroup", 0), f"{at}.fsGroup")
    for group, group_path in items(context, "supplementalGroups", at):
        yield from between(0, _LARGEST_ID, group, group_path)
    yield from one_of(("Always", "OnRootMismatch"), context, "fsGroupChangePolicy", at)
    yield from one_of(("Merge", "Strict"), context, "supplementalGroupsPolicy", at)
    yield from one_of(("Recursive",), context, "seLinuxChangePolicy", at)
    yield from _check_sysctls(spec, at)


def _check_sysctls(spec: Fields, path: str) -> Errors:
    seen: set[str] = set()
    for sysctl, at in items(spec["securityContext"], "sysctls", path):
        name = sysctl["name"]
        if not name:
            yield FieldError.required(f"{at}.name")
        elif len(name) > 253 or not re.fullmatch(_SYSCTL, name):
            yield FieldError.invalid(f"{at}.name", name, f"must have at most 253 characters and match regex {_SYSCTL}")
        else:
            yield from unique(name, seen, f"{at}.name")
        if spec.get("hostNetwork") and name.startswith(("net.", "net/")):
            yield FieldError.invalid(f"{at}.name", name, "may not be specified when 'hostNetwork' is true")


def check_container_context(context: Fields, spec: Fields, path: str) -> Errors:
    yield from _check_shared_settings(context, path)
    yield from one_of(("Default", "Unmasked"), context, "procMount", path)
    if context.get("procMount") == "Unmasked" and spec.get("hostUsers", True):
        yield FieldError.invalid(f"{path}.procMount", "Unmasked", "`hostUsers` must be false to use `Unmasked`")
    if context.get("allowPrivilegeEscalation") is False:
        if context.get("privileged"):
            yield FieldError.invalid(
                path, context, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true"
            )
        if "CAP_SYS_ADMIN" in context.get("capabilities", {}).get("add", ()):
            why = "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN"
            yield FieldError.invalid(path, context, why)


def _check_shared_settings(context: Fields, path: str) -> Errors:
    for name in ("runAsUser", "runAsGroup"):
        if name in context:
            yield from between(0, _LARGEST_ID, context[name], f"{path}.{name}")
    for name, noun in (("seccompProfile", "seccomp"), ("appArmorProfile", "AppArmor")):
        if name in context:
            yield from _check_profile(context[name], noun, f"{path}.{name}")


def _check_profile(profile: Fields, noun: str, path: str) -> Errors:
    file, at = profile.get("localhostProfile"), f"{path}.localhostProfile"
    if not profile["type"]:
        yield FieldError.required(f"{path}.type", f"type is required when {path.rpartition('.')[2]} is set")
    else:
        yield from one_of(_PROFILE_TYPES, profile, "type", path)
    if profile["type"] != "Localhost":
        if file is not None:
            yield FieldError.invalid(at, profile, f"can only be set when {noun} type is Localhost")
    elif file is None:
        yield FieldError.required(at, f"must be set when {noun} type is Localhost")
    elif noun == "seccomp":
        yield from descending(file, at)


def check_profile_annotations(annotations: Fields, spec: Fields, path: str) -> Errors:
    """The older way to name seccomp and AppArmor profiles."""
    containers = {each["name"] for group in ("containers", "initContainers") for each in spec.get(group) or ()}
    for key, profile in annotations.items():
        is_known = profile in ("runtime/default", "unconfined") or profile.startswith("localhost/")
        if key.startswith(_SECCOMP_ANNOTATIONS) and not is_known and profile != "docker/default":
            yield FieldError.invalid(f"{path}.{key}", profile, "must be a valid seccomp profile")
        if (name := key.removeprefix(APPARMOR_ANNOTATION)) != key:
            if name not in containers:
                yield FieldError.invalid(f"{path}[{key}]", name, "container not found")
            if profile and not is_known:
                yield FieldError.invalid(f"{path}[{key}]", profile, f'invalid AppArmor profile name: "{profile}"')
