import asyncio

import pytest

from releve.apiserver.requests import DeleteOptions, PatchType, WriteOptions
from releve.model.errors import ApiError
from releve.model.jobs import final_condition
from releve.model.kinds import JOB, POD, QUOTA
from releve.model.objects import Key, condition, key_of, moment_of
from releve.model.pods import is_active
from tests.support.manifests import job, manifest
from tests.support.node import container, on_virtual_clock

TASK = Key("default", "task")
INDEX = "batch.kubernetes.io/job-completion-index"


async def submit(sim, exit_code=0, seconds=2, **fields):
    sim.runtime.behave("task:1", exits_after=seconds, exit_code=exit_code)
    await sim.apply(job(**fields))
    await asyncio.sleep(0.5)


async def ending(sim):
    final = await sim.until(lambda: final_condition(sim.get(JOB, "task")), 2000)
    assert not any("finalizers" in each["metadata"] for each in sim.api.list(POD))
    return final["type"], final["reason"]


async def patch(sim, **spec):
    await sim.server.patch(JOB, TASK, PatchType.MERGE, {"spec": spec}, WriteOptions())
    await asyncio.sleep(0.5)


def status(sim):
    return sim.get(JOB, "task")["status"]


def active(sim):
    return list(filter(is_active, sim.api.list(POD)))


def index_of(pod):
    return int(pod["metadata"]["labels"][INDEX])


def end(sim, pod, code):
    sim.container(pod["metadata"]["name"]).end(code)


@on_virtual_clock()
async def test_it_runs_its_completions_a_few_at_a_time(sim):
    peaks = []
    sim.api.watch(POD, lambda *_: peaks.append(len(active(sim))))
    await submit(sim, completions=5, parallelism=2)
    assert await ending(sim) == ("Complete", "CompletionsReached")
    assert (max(peaks), len(sim.api.list(POD)), status(sim)["succeeded"]) == (2, 5, 5)
    assert [each["type"] for each in status(sim)["conditions"]] == ["SuccessCriteriaMet", "Complete"]
    await asyncio.sleep(1)
    assert sim.events("Completed") == ["Job completed"]


@on_virtual_clock()
async def test_a_work_queue_starts_no_pod_after_its_first_success_and_waits_for_the_rest(sim):
    await submit(sim, seconds=None, parallelism=3)
    first, second, third = active(sim)
    end(sim, first, 0)
    end(sim, second, 1)
    await asyncio.sleep(60)
    assert len(active(sim)) == 1 and not final_condition(sim.get(JOB, "task"))
    end(sim, third, 0)
    assert await ending(sim) == ("Complete", "CompletionsReached")


@on_virtual_clock()
async def test_each_index_gets_its_number_and_host_name(sim):
    await submit(sim, completions=3, parallelism=3, completionMode="Indexed")
    seen = [(each["spec"]["hostname"], sim.container(each["metadata"]["name"]).spec.env) for each in active(sim)]
    assert [(host, env["JOB_COMPLETION_INDEX"]) for host, env in seen] == [(f"task-{n}", str(n)) for n in range(3)]
    await ending(sim)
    assert status(sim)["completedIndexes"] == "0-2"


@on_virtual_clock()
async def test_failures_are_retried_ever_later_up_to_the_limit_across_a_restart(sim):
    await submit(sim, exit_code=3, backoffLimit=3)
    await asyncio.sleep(20)
    await sim.restart_control()
    assert await ending(sim) == ("Failed", "BackoffLimitExceeded")
    starts = [moment_of(each["metadata"]["creationTimestamp"]) for each in sim.api.list(POD)]
    assert [each - starts[0] for each in starts] == [0, 12, 34, 76]
    assert status(sim)["failed"] == 4


@on_virtual_clock()
async def test_restarts_in_place_count_towards_the_limit(sim):
    await submit(sim, exit_code=3, backoffLimit=2, pod_spec={"restartPolicy": "OnFailure"})
    assert await ending(sim) == ("Failed", "BackoffLimitExceeded")
    assert (sim.api.list(POD), status(sim)["failed"]) == ([], 1)


@on_virtual_clock()
async def test_a_failure_policy_ignores_one_code_and_fails_the_job_on_another(sim):
    codes = {"Ignore": 75, "FailJob": 42}
    rules = [{"action": name, "onExitCodes": {"operator": "In", "values": [code]}} for name, code in codes.items()]
    await submit(sim, seconds=None, backoffLimit=0, podFailurePolicy={"rules": rules})
    end(sim, active(sim)[0], 75)
    await asyncio.sleep(15)
    assert "failed" not in status(sim)
    end(sim, pod := active(sim)[0], 42)
    assert await ending(sim) == ("Failed", "PodFailurePolicy")
    expected = f"Container app for pod {key_of(pod)} failed with exit code 42 matching FailJob rule at index 1"
    assert final_condition(sim.get(JOB, "task"))["message"] == expected


@on_virtual_clock()
async def test_an_eviction_can_be_ignored(sim):
    rules = [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
    sim.runtime.behave("deaf:1", exits_after=60, exit_code=0, stop_time=None)
    await submit(sim, image="deaf:1", backoffLimit=0, podFailurePolicy={"rules": rules})
    key = key_of(active(sim)[0])
    await sim.server.evict(key, {"metadata": {"name": key.name}}, WriteOptions())
    assert await ending(sim) == ("Complete", "CompletionsReached")
    assert "failed" not in status(sim)


@on_virtual_clock()
async def test_each_index_has_its_own_limit(sim):
    await submit(sim, seconds=None, completions=3, parallelism=3, completionMode="Indexed", backoffLimitPerIndex=1)
    for _ in range(2):
        for each in active(sim):
            end(sim, each, int(index_of(each) == 1))
        await asyncio.sleep(15)
    assert await ending(sim) == ("Failed", "FailedIndexes")
    assert [status(sim)[name] for name in ("completedIndexes", "failedIndexes", "failed")] == ["0,2", "1", 2]


@on_virtual_clock()
async def test_too_many_failed_indexes_end_the_job(sim):
    limits = {"backoffLimitPerIndex": 0, "maxFailedIndexes": 1}
    await submit(sim, exit_code=1, completions=9, completionMode="Indexed", **limits)
    assert await ending(sim) == ("Failed", "MaxFailedIndexesExceeded")
    assert status(sim)["failedIndexes"] == "0,1"


@on_virtual_clock()
async def test_a_success_policy_stops_the_other_pods_without_counting_them(sim):
    policy = {"rules": [{"succeededIndexes": "0,2", "succeededCount": 1}]}
    await submit(sim, seconds=None, completions=3, parallelism=3, completionMode="Indexed", successPolicy=policy)
    end(sim, active(sim)[2], 0)
    assert await ending(sim) == ("Complete", "SuccessPolicy")
    assert (status(sim)["succeeded"], status(sim).get("failed"), active(sim)) == (1, None, [])


@on_virtual_clock()
async def test_past_its_deadline_it_is_stopped_and_after_its_ttl_removed(sim):
    sim.runtime.behave("deaf:1", stop_time=None)
    await submit(sim, image="deaf:1", activeDeadlineSeconds=5, ttlSecondsAfterFinished=60)
    await asyncio.sleep(10)
    assert condition(sim.get(JOB, "task"), "FailureTarget") and status(sim)["terminating"] == 1
    assert await ending(sim) == ("Failed", "DeadlineExceeded")
    await asyncio.sleep(55)
    assert status(sim)["failed"] == 1
    await sim.until(lambda: not sim.get(JOB, "task"), 6)


@on_virtual_clock()
async def test_suspending_stops_the_pods_and_the_deadline_and_is_no_failure(sim):
    await submit(sim, seconds=20, backoffLimit=0, activeDeadlineSeconds=30)
    await patch(sim, suspend=True)
    await asyncio.sleep(100)
    assert sim.api.list(POD) == [] and condition(sim.get(JOB, "task"), "Suspended")["status"] == "True"
    await patch(sim, suspend=False)
    assert len(active(sim)) == 1
    assert await ending(sim) == ("Complete", "CompletionsReached")
    assert sim.events("Suspended") + sim.events("Resumed") == ["Job suspended", "Job resumed"]


@pytest.mark.parametrize(("policy", "overlap"), [("TerminatingOrFailed", 2), ("Failed", 1)])
@on_virtual_clock()
async def test_the_replacement_policy_says_whether_a_stopping_pod_is_awaited(sim, policy, overlap):
    sim.runtime.behave("deaf:1", stop_time=None)
    await submit(sim, image="deaf:1", podReplacementPolicy=policy)
    await sim.api.delete(active(sim)[0])
    await asyncio.sleep(20)
    assert len(sim.api.list(POD)) == overlap
    await asyncio.sleep(30)
    assert (len(sim.api.list(POD)), len(active(sim)), status(sim)["failed"]) == (1, 1, 1)


@on_virtual_clock()
async def test_a_sidecar_does_not_keep_it_from_completing(sim):
    await submit(sim, pod_spec={"initContainers": [container("tunnel", restartPolicy="Always")]})
    assert await ending(sim) == ("Complete", "CompletionsReached")


@on_virtual_clock()
async def test_an_indexed_job_shrinks_without_failures(sim):
    await submit(sim, seconds=None, completions=4, parallelism=4, completionMode="Indexed")
    await patch(sim, completions=2, parallelism=2)
    await asyncio.sleep(5)
    assert list(map(index_of, sim.api.list(POD))) == [0, 1] and "failed" not in status(sim)


@pytest.mark.parametrize(("propagation", "left"), [("Background", 0), ("Foreground", 0), ("Orphan", 1), (None, 1)])
@on_virtual_clock()
async def test_deleting_it_leaves_no_finalizer_behind(sim, propagation, left):
    await submit(sim, seconds=None)
    await sim.server.delete(JOB, TASK, DeleteOptions(propagation=propagation))
    await asyncio.sleep(5)
    assert [each["metadata"].get("finalizers") for each in sim.api.list(POD)] == [None] * left
    assert not sim.get(JOB, "task")


@on_virtual_clock()
async def test_quotas_hold_back_jobs_and_their_pods(sim):
    await sim.apply(manifest("ResourceQuota", "few", spec={"hard": {"pods": "0", "count/jobs.batch": "1"}}))
    await submit(sim)
    with pytest.raises(ApiError, match="exceeded quota"):
        await sim.apply(job("second"))
    assert "exceeded quota" in sim.events("FailedCreate")[0]
    await sim.api.delete(sim.get(QUOTA, "few"))
    assert await ending(sim) == ("Complete", "CompletionsReached")


@on_virtual_clock()
async def test_the_deadline_holds_while_its_pods_are_refused(sim):
    await sim.apply(manifest("ResourceQuota", "none", spec={"hard": {"pods": "0"}}))
    await submit(sim, activeDeadlineSeconds=45)
    await sim.until(lambda: final_condition(sim.get(JOB, "task")), 46)


@on_virtual_clock()
async def test_its_template_is_immutable_and_the_refusal_names_the_change(sim):
    await submit(sim)
    with pytest.raises(ApiError, match=r"a change to spec.containers\[0\].image: field is immutable"):
        await patch(sim, template=job(image="task:2")["spec"]["template"])


@on_virtual_clock()
async def test_another_controllers_job_is_left_alone(sim):
    await submit(sim, managedBy="kueue.x-k8s.io/multikueue")
    assert (sim.api.list(POD), status(sim)) == ([], {})
