"""Counts each pod once, wherever control is killed.

It takes three writes: the pod's UID enters the Job's status as uncounted, the pod loses its tracking finalizer, and
the UID gives way to a higher count. An index needs only the first two, since noting it twice changes nothing.
"""

from collections.abc import Sequence

from msgspec import Struct

from releve.controllers.job.pods import FAILURES, annotated_number, has_failed, has_succeeded, index_of, is_tracked
from releve.controllers.job.policies import failure_action
from releve.model.indexes import Indexes
from releve.model.jobs import first_true, is_indexed
from releve.model.types.batch import Job
from releve.model.types.pod import Pod


class Count(Struct, frozen=True):
    counted: int
    uncounted: list[str]  # UIDs

    @property
    def total(self) -> int:
        return self.counted + len(self.uncounted)


class Tally(Struct, frozen=True):
    succeeded: Count
    failed: Count
    completed_indexes: Indexes
    failed_indexes: Indexes
    failures: Sequence[Pod]  # the failed pods that are still tracked
    retried: dict[int, Pod]  # with backoffLimitPerIndex, the last failure of each index that waits for another pod
    release: Sequence[Pod]  # which may lose their finalizer once the status says the above


def tally(job: Job, pods: Sequence[Pod]) -> Tally:
    spec, status = job["spec"], job["status"]
    tracked = list(filter(is_tracked, pods))
    successes = list(filter(has_succeeded, tracked))
    failures = [each for each in tracked if has_failed(job, each)]

    completed = _indexes(job, status.get("completedIndexes", ""), successes)
    exhausted = [each for each in failures if _fails_its_index(job, each, completed)]
    failed_indexes = _indexes(job, status.get("failedIndexes", ""), exhausted)
    retried = _retried(job, pods, failures, completed | failed_indexes)

    # A failure that waits for its retry keeps its finalizer, since it alone holds the index's number of failures.
    waiting = set(map(_uid, retried.values()))
    ended = [each for each in failures if _uid(each) not in waiting]
    counting = [each for each in ended if failure_action(job, each).name != "Ignore"]
    if first_true(job, "SuccessCriteriaMet"):
        counting = []
    held, uncounted = set(map(_uid, tracked)), status.get("uncountedTerminatedPods", {})
    noted = {*uncounted.get("succeeded", ()), *uncounted.get("failed", ())}

    def count(counted: int, earlier: Sequence[str], found: Sequence[Pod]) -> Count:
        kept = [uid for uid in earlier if uid in held]
        return Count(counted + len(earlier) - len(kept), kept + [uid for uid in map(_uid, found) if uid not in noted])

    succeeded = count(status.get("succeeded", 0), uncounted.get("succeeded", ()), successes)
    return Tally(
        Count(len(completed), []) if is_indexed(spec) else succeeded,
        count(status.get("failed", 0), uncounted.get("failed", ()), counting),
        completed,
        failed_indexes,
        failures,
        retried,
        [*successes, *ended],
    )


def _uid(pod: Pod) -> str:
    return pod["metadata"]["uid"]


def _indexes(job: Job, noted: str, pods: Sequence[Pod]) -> Indexes:
    found = Indexes.of(index for each in pods if (index := index_of(job, each)) is not None)
    return Indexes.parse(noted, job["spec"].get("completions", 0)) | found


def _fails_its_index(job: Job, pod: Pod, completed: Indexes) -> bool:
    limit, index = job["spec"].get("backoffLimitPerIndex"), index_of(job, pod)
    if limit is None or index is None or index in completed or first_true(job, "SuccessCriteriaMet", "FailureTarget"):
        return False
    action = failure_action(job, pod).name
    return action == "FailIndex" or (action != "Ignore" and (annotated_number(pod, FAILURES) or 0) >= limit)


def _retried(job: Job, pods: Sequence[Pod], failures: Sequence[Pod], done: Indexes) -> dict[int, Pod]:
    if "backoffLimitPerIndex" not in job["spec"] or first_true(job, "SuccessCriteriaMet", "FailureTarget"):
        return {}
    replaced = {index_of(job, each) for each in pods if is_tracked(each) and not has_failed(job, each)}
    return {
        index: each
        for each in sorted(failures, key=lambda each: annotated_number(each, FAILURES) or 0)
        if (index := index_of(job, each)) is not None and index not in replaced and index not in done
    }
