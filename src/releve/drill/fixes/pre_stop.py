"""Changes to preStop hooks, and what they then ask of the rest of the pod."""

import re
from math import ceil, inf

from releve.drill.fixes.drafts import PodDraft
from releve.model.pods import is_sidecar
from releve.model.sleeps import pre_stop_sleep, sleep_in
from releve.model.types.meta import Fields, Json
from releve.model.workloads import pod_spec
from releve.release.pre_stop import (
    before_signal,
    hook_words,
    is_only_at_once,
    pre_stop_of,
    script_of,
    signal_sent,
    why_it_fails,
)
from releve.release.servers import OTHER_SERVER
from releve.release.shell import commands_in, script_index

_SHUTDOWN_SECONDS = 5  # the least that a fix leaves an app between its last request and SIGKILL
_LINGER_SECONDS = 2  # for which a server may go on taking requests from open connections, once it is signalled
_FIRST_SLEEP = re.compile(r"\s*sleep [\d.]+s?\s*(;|&&|\n)\s*")


def has_failed(pod: PodDraft, container: Fields) -> bool:
    """Before it had slept. What fails after a sleep has held the signal back all the same."""
    hook, failure = pre_stop_of(container), pod.run_of(container).hook_failure
    if container is pod.front and pre_stop_sleep(container).leading == pod.stopped.pre_stop != 0:
        return "exec" in hook and pod.stopped.skipped_its_sleep
    was_ended_with_it = signal_sent(hook) and not pod.inputs.timeline.is_traced  # an event does not tell the two apart
    return bool(why_it_fails(hook) or (failure and not was_ended_with_it))


def delay(pod: PodDraft, container: Fields, seconds: int) -> bool:
    """Have it serve on for so long after the pod's deletion, and keep what work its hook does. False if it does so."""
    hook, sleep, is_broken = pre_stop_of(container), pre_stop_sleep(container), has_failed(pod, container)
    if sleep.leading >= seconds and not is_broken:
        return False
    script = script_of(hook)
    is_idle = all(each.program in ("sleep", "wait") for each in commands_in(script))
    if is_broken or sleep.is_all or is_idle or not pod.has_shell(container):
        pod.set_hook(container, {"sleep": {"seconds": max(seconds, ceil(sleep.total) if sleep.total < inf else 0)}})
    elif is_only_at_once(hook):
        pod.set_hook(container, _running(hook, _then(script, f"sleep {seconds}")))
    else:
        first = _FIRST_SLEEP.match(script)
        pod.set_hook(container, _running(hook, f"sleep {seconds}; {script[first.end() if first else 0 :]}"))
    return True


def signal_and_wait(pod: PodDraft, signal: str, program: str) -> None:
    """Have the front's hook stop the server itself: the processes of that name or, with no name, PID 1."""
    hook = pre_stop_of(pod.front)
    sleep = sleep_in(hook, pod.front.get("env") or ())
    if sleep.is_all or "exec" not in hook or has_failed(pod, pod.front):
        script = f"sleep {sleep.total:g}" if sleep.total else ""
    else:
        script = script_of(hook) if signal_sent(hook) == signal else before_signal(hook)
    if signal_sent(_running({}, script)) != signal:
        script = _then(script, f"kill -{signal.removeprefix('SIG')} {f'$(pidof {program})' if program else 1}")
    is_running = f"pidof {program} >/dev/null" if program else "kill -0 1"
    pod.set_hook(pod.front, _running(hook, _then(script, f"while {is_running}; do sleep 1; done")))


def hold_for_the_pod(pod: PodDraft) -> str:
    """The containers behind the front must outlast it, and the grace period all of them. Says what that took."""
    drained = ceil(_sleep(pod.front) + pod.longest) + _LINGER_SECONDS
    told = ""
    for backend in (each for each in backends(pod) if delay(pod, each, drained)):
        told += f" Have container {backend['name']} sleep for {drained} s, until {pod.front['name']} has drained."
        if (server := pod.server_of(backend)).to_drain and server is not OTHER_SERVER:
            told += f" To have it finish requests by itself: {server.to_drain}"
    longest_stop = max(_sleep(pod.front) + pod.longest, *map(_sleep, pod.spec["containers"]))
    grace, needed = pod.spec["terminationGracePeriodSeconds"], ceil(longest_stop) + _SHUTDOWN_SECONDS
    if grace >= longest_stop + _LINGER_SECONDS:
        return told
    # The app keeps the time that it had after its signal.
    needed = max(needed, grace + ceil(_sleep(pod.front) - _sleep(pod.listener.container)))
    pod.edit(lambda workload: pod_spec(workload).update(terminationGracePeriodSeconds=needed))
    return f"{told} Raise the grace period to {needed} s: it must cover preStop and a request of {pod.longest:.1f} s."


def backends(pod: PodDraft) -> list[Json]:
    """All containers are signalled at once but for native sidecars. One that does not listen serves no other."""

    def may_serve(container: Fields) -> bool:
        tree = pod.tree_of(container)
        return not tree or bool(tree.listeners) or is_sidecar(pod.listener.container)

    return [each for each in pod.spec["containers"] if each is not pod.front and may_serve(each)]


def _sleep(container: Fields) -> float:
    """An endless one is meant to last until the grace period ends."""
    total = pre_stop_sleep(container).total
    return total if total < inf else 0


def _then(script: str, command: str) -> str:
    script = re.sub(r"(\s|;|&&)*$", "", script)
    separator = "\n" if re.search(r"[\n#]", script) else " " if script.endswith("&") else "; "
    return f"{script}{separator}{command}" if script else command


def _running(hook: Fields, script: str) -> Json:
    """With the shell that the hook has, if it has one."""
    words = hook_words(hook)
    index = script_index(words)
    return {"exec": {"command": [*words[:index], script, *words[index + 1 :]] if index else ["sh", "-c", script]}}
