"""A drill's waits, against a cluster that shows what each test says."""

import asyncio
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from releve.client.api import Change
from releve.drill.clusters.own_cluster import OwnCluster
from releve.drill.evidence.observer import Observer
from releve.drill.session import Session
from releve.drill.settings import DrillSettings, Unfinished
from releve.model.kinds import DAEMON_SET, EVENT, JOB
from releve.release.redaction import Redactor
from tests.support.drill import deployment, history, port_timeline, release, result, service, timeline_of
from tests.support.manifests import manifest

TOKEN = "".join(f"k{number}" for number in range(200))
JOB_SPEC = {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": "job"}]}}}


class Cluster:
    """Stands for the client. Each time the session looks at its timeline, the next of `news` happens."""

    def __init__(self, timeout=60):
        entries = release(deployment(), service())
        self.web = port_timeline()
        self.timeline = timeline_of({self.web: []}, began=0)
        self.observer = Observer(self.timeline, entries + release(manifest("Job", "job", spec=JOB_SPEC)))
        self.news, self.listed, self.log_lines = [], [], {}
        progress = SimpleNamespace(show=lambda _: self.news and self.news.pop(0)(), say=print)
        redact = Redactor([manifest("Secret", stringData={"token": TOKEN})])
        self.session = Session(self, OwnCluster({}), self.observer, DrillSettings(timeout=timeout), progress, redact)
        self.pod_spec = entries.workloads[0].stored["spec"]["template"]["spec"]

    async def list(self, kind, namespace, fields=""):
        return [] if kind is EVENT else self.listed

    async def logs(self, key, container, query):
        return self.log_lines[container, bool(query["previous"])]

    def show_pod(self, name, change="ADDED", **status):
        metadata = {"name": name, "uid": name, "namespace": "default", "labels": {"app": "web"}}
        metadata["ownerReferences"] = [{"kind": "Job", "name": "job", "uid": "job", "controller": True}]
        metadata["creationTimestamp"] = "2026-01-01T00:00:00Z"
        pod = {"metadata": metadata, "spec": self.pod_spec, "status": status}
        self.observer.see_pod(Change(change, pod), 1)
        return pod

    def respond(self, *results):
        for each in results:
            self.session.record(self.web, each)


def test_the_drill_waits_for_a_request_that_hangs_though_later_ones_are_answered():
    cluster, later = Cluster(), time.time() + 100
    hanging = result(1, "timeout", took=later)
    overtaking = result(later)._replace(oldest_open=later - 1)
    cluster.news = [lambda: cluster.respond(overtaking), lambda: None, lambda: cluster.respond(hanging)]
    asyncio.run(cluster.session.end_traffic())
    assert (list(cluster.web.results), cluster.web.sent) == ([hanging], 1)


@pytest.mark.parametrize(("judged_from", "began", "is_broken"), [(0, 5, True), (5, 0, True), (5, 5, False)])
def test_a_crash_of_any_container_counts_in_a_new_pod_and_under_load(judged_from, began, is_broken):
    cluster = Cluster()
    cluster.session.judged_from, cluster.timeline.began = judged_from, began
    cluster.pod_spec["containers"].append({"name": "sidecar"})
    cluster.log_lines = {("sidecar", True): "no key"}
    crashed = {"name": "sidecar", "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 3}}}
    cluster.show_pod("web-1", containerStatuses=[crashed])
    words = "pod/web-1 of Job job crashed: container sidecar exited with status 3\nweb-1 . no key"
    with pytest.raises(Unfinished, match=words) if is_broken else nullcontext():
        asyncio.run(cluster.session.check_pods())


@pytest.mark.parametrize(("hook_began", "is_broken"), [(0.5, True), (2, False)])
def test_the_crash_of_a_pod_that_has_been_replaced_counts_if_it_followed_a_hook(hook_began, is_broken):
    cluster = Cluster()
    hook = cluster.timeline.histories["migrate"] = history("migrate", is_new=True, created=hook_began)
    hook.is_hook, hook.workload = True, "Job migrate"
    cluster.show_pod("old", containerStatuses=[{"name": "app", "state": {"terminated": {"exitCode": 1}}}])
    cluster.show_pod("old", "DELETED")
    with pytest.raises(Unfinished, match=r"0\.5 s after hook Job migrate began") if is_broken else nullcontext():
        asyncio.run(cluster.session.check_pods())


def test_a_job_that_is_deleted_as_it_fails_is_not_taken_for_done():
    cluster, job = Cluster(), manifest("Job", metadata={"name": "job", "uid": "job"}, spec={})
    cluster.session.tracker.note_written(JOB, job)
    failure = {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}
    cluster.observer.cache.see(JOB, Change("DELETED", job | {"status": {"conditions": [failure]}}))
    with pytest.raises(Unfinished, match="job/job: BackoffLimitExceeded"):
        asyncio.run(cluster.session.rolled_out())


def test_an_old_worker_in_a_crash_loop_holds_up_only_the_scenario():
    cluster = Cluster()
    looping = {"waiting": {"reason": "CrashLoopBackOff"}}
    status = {"name": "app", "restartCount": 3, "state": looping, "lastState": {"terminated": {"exitCode": 1}}}
    cluster.show_pod("worker", containerStatuses=[status])
    tracker, worker = (
        cluster.session.tracker,
        manifest("DaemonSet", metadata={"name": "w", "uid": "job"}, spec={}),
    )
    tracker.note_written(DAEMON_SET, worker, is_dispensable=True)
    assert tracker.hopeless(now=0) is None and tracker.has_rolled_out()
    tracker.follow_all()
    assert tracker.hopeless(now=0).reason == "CrashLoopBackOff" and not tracker.has_rolled_out()


def test_a_pod_that_the_api_no_longer_lists_is_waited_for_though_the_watch_has_yet_to_show_its_deletion():
    cluster = Cluster()
    cluster.show_pod("old")
    cluster.listed = [cluster.show_pod("new")]
    cluster.news = [lambda: None, lambda: cluster.show_pod("old", "DELETED")]
    asyncio.run(cluster.session.old_pods_gone())
    assert list(cluster.observer.pods) == ["new"]


def test_old_pods_that_stay_leave_the_scenario_unfinished():
    cluster = Cluster(timeout=0)
    cluster.show_pod("old")
    with pytest.raises(Unfinished, match="still stopping"):
        asyncio.run(cluster.session.old_pods_gone())


def test_traffic_is_clean_only_for_as_long_as_it_has_run_without_a_failure():
    cluster = Cluster()
    cluster.respond(result(1), result(2), result(3, "stale", opened=1), result(4))
    assert cluster.session.is_clean_for(2) and not cluster.session.is_clean_for(4)
    cluster.respond(result(5, "refused"), result(6), result(7))
    assert cluster.session.is_clean_for(1) and not cluster.session.is_clean_for(3)


def test_a_volume_that_is_missing_is_an_obstacle_once_it_has_lasted():
    cluster = Cluster()
    cluster.show_pod("new", phase="Pending")
    message = 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found'
    event = {"reason": "FailedMount", "message": message, "involvedObject": {"name": "new", "uid": "new"}}
    cluster.observer.cache.objects[EVENT]["event"] = event
    cluster.session.tracker.note_written(JOB, {"kind": "Job", "metadata": {"name": "job", "uid": "job"}, "spec": {}})
    assert cluster.session.tracker.hopeless(now=0) is None
    assert str(cluster.session.tracker.hopeless(now=60)) == f"pod/new: FailedMount: {message}"


def test_the_log_of_a_crash_is_kept_while_requests_fail_and_outlives_its_pod():
    cluster = Cluster()
    crashed = {"name": "app", "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}}
    cluster.show_pod("new", containerStatuses=[crashed, {"name": "proxy"}])
    cluster.log_lines = {("app", True): "KeyError\n", ("proxy", False): "no upstream\n"}
    cluster.respond(result(1, "refused"))

    async def keep():
        cluster.session.start([cluster.session.logs.keep_while_failing()])
        await cluster.session.until(lambda: cluster.session.logs.kept, 60)
        cluster.show_pod("new", "DELETED")
        await cluster.session.logs.keep()
        await cluster.session.close()

    asyncio.run(keep())
    assert cluster.session.logs.kept == {"new": ["new/app | KeyError", "new/proxy | no upstream"]}


def test_a_long_secret_is_hidden_before_its_log_line_is_cut():
    cluster = Cluster()
    pod = cluster.show_pod("new", containerStatuses=[{"name": "app"}])
    cluster.log_lines = {("app", False): f"token={TOKEN}\n"}
    assert asyncio.run(cluster.session.logs.of(pod)) == ["new | token=[secret]"]
