"""What the runtime needs to start one container."""

from releve.model import quantity
from releve.model.pods import qos_class
from releve.model.types.pod import Container, PodSpec
from releve.node.runtime import ContainerSpec, Image, Limits, Machine
from releve.node.specs.environment import environment, expand
from releve.node.specs.inputs import Inputs
from releve.node.specs.security import security_of
from releve.node.specs.volumes import mounts_of

OOM_SCORES = {"Guaranteed": -997, "BestEffort": 1000}


def container_spec(inputs: Inputs, container: Container, image: Image, attempt: int) -> ContainerSpec:
    pod, variables = inputs.pod, environment(inputs, container)
    return ContainerSpec(
        pod=pod["metadata"]["uid"],
        name=container["name"],
        attempt=attempt,
        image_name=container["image"],
        image=image,
        command=tuple(expand(word, variables) for word in container.get("command", ())),
        args=tuple(expand(word, variables) for word in container.get("args", ())),
        env=variables,
        working_dir=container.get("workingDir", ""),
        mounts=mounts_of(pod["spec"], container, variables),
        security=security_of(pod, container, image, inputs.machine),
        limits=_limits(pod["spec"], container, inputs.machine),
        termination_message_path=container.get("terminationMessagePath", ""),
        stdin=container.get("stdin", False),
        stdin_once=container.get("stdinOnce", False),
        tty=container.get("tty", False),
    )


def _limits(spec: PodSpec, container: Container, machine: Machine) -> Limits:
    resources = container.get("resources", {})
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    # Between the other two classes, the more a container has asked for, the later the kernel kills it.
    burstable = min(999, max(3, 1000 - 1000 * quantity.whole(requests.get("memory", "0")) // machine.memory))
    return Limits(
        cpu_request=quantity.milli(requests.get("cpu", "0")),
        cpu_limit=quantity.milli(limits.get("cpu", "0")) or None,
        memory_limit=quantity.whole(limits.get("memory", "0")) or None,
        oom_score_adjust=OOM_SCORES.get(qos_class(spec), burstable),
    )
