"""Jobs in the fault simulation."""

from collections import defaultdict
from dataclasses import replace

from releve.controllers.job import controller, counting, decision, scaling
from releve.model.jobs import final_condition
from releve.model.kinds import JOB, POD
from releve.model.objects import Key, controller_of, is_terminating
from releve.model.pods import is_active
from releve.model.selectors import Selector
from tests.sim.campaign.invariants import Invariants, uid
from tests.sim.campaign.user import User
from tests.sim.campaign.workload import Workload
from tests.support.manifests import job

TASKS = {
    "task:quick": {"exits_after": 0.5, "exit_code": 0},
    "task:slow": {"exits_after": 6, "exit_code": 0},
    "task:deaf": {"exits_after": 3, "exit_code": 0, "stop_time": None},
    "task:failing": {"exits_after": 1, "exit_code": 3},
}


def task(sim, random, app, **spec):
    image = random.choice(list(TASKS))
    sim.runtime.behave(image, **TASKS[image])
    made = job(app, image, {"terminationGracePeriodSeconds": 4}, {"resources": {"requests": {"cpu": "1"}}}, **spec)
    made["spec"]["template"]["metadata"] = {"labels": {"app": app}}
    return made


def index_of(pod):
    return pod["metadata"]["labels"].get("batch.kubernetes.io/job-completion-index")


class JobUser(User):
    kind, converges_within = JOB, 2000

    async def _install(self, app):
        pick = self._random.choice
        indexed = {"completionMode": "Indexed", "completions": 4}
        shape = pick([{}, {"completions": 5}, {"completions": 5}, indexed, indexed | {"backoffLimitPerIndex": 1}])
        spec = shape | pick([{}, {}, {"activeDeadlineSeconds": 8}, {"podReplacementPolicy": "Failed"}])
        await self._sim.apply(
            task(self._sim, self._random, app, parallelism=pick([1, 2, 3]), backoffLimit=pick([0, 3, 5]), **spec)
        )

    def _own_moves(self):
        return {self._resize: 2, self._toggle_suspension: 2, self._install: 1}

    async def _resize(self, app):
        await self._patch(JOB, Key("default", app), parallelism=self._random.randint(0, 3))

    async def _mend(self, app):
        if not self._stored(app):
            await self._install(app)
        await self._patch(
            JOB, Key("default", app), suspend=False, parallelism=self._stored(app)["spec"]["parallelism"] or 1
        )

    def goals(self, app):
        pods = self._sim.api.list(POD, "default", Selector.equal_to({"app": app}))
        return {
            "end": bool(final_condition(self._stored(app))),
            "pods": not any(is_active(each) or is_terminating(each) for each in pods),
            "finalizers": not any("finalizers" in each["metadata"] for each in pods),
        }


class JobInvariants(Invariants):
    def __init__(self):
        super().__init__()
        self._may_count = defaultdict(set)  # the UIDs of pods, by their Job's and the name of a count
        self._must_count = defaultdict(set)

    def _written(self, kind, before, after, by_user):
        if kind is POD and after and (owner := controller_of(after)):
            count = after["status"]["phase"].lower()
            if is_terminating(after):
                self._may_count[owner["uid"], "failed"].add(uid(after))
            self._may_count[owner["uid"], count].add(uid(after))
            if "finalizers" in after["metadata"] and not is_terminating(after):
                self._must_count[owner["uid"], count].add(
                    index_of(after) if count == "succeeded" and index_of(after) else uid(after)
                )
        elif kind is JOB and before and after and before["status"] != after["status"]:
            self._status_written(before, after)

    def _status_written(self, before, job):
        status = job["status"]
        for count in ("succeeded", "failed"):
            counted = status.get(count, 0)
            self._require(counted <= len(self._may_count[uid(job), count]), "no pod is counted twice", job)
            self._require(counted >= before["status"].get(count, 0), "counts only rise", job)
            if final_condition(job):
                self._require(counted >= len(self._must_count[uid(job), count]), "every pod is counted", job)
        if final := final_condition(job):
            self._require(not any(map(is_active, self._owned(job, POD))), "a finished Job runs nothing", job)
            is_done = status.get("succeeded", 0) >= job["spec"].get("completions", 1)
            self._require(is_done or final["type"] == "Failed", "a complete Job has its completions", job)

    def _pod_created(self, pod):
        if job := self._owner(pod):
            active = list(filter(is_active, self._owned(job, POD)))
            most = max(spec["parallelism"] for spec in self._in_force(job))
            self._require(len(active) <= most, "a Job never exceeds its parallelism", pod)
            if index := index_of(pod):
                is_alone = [index_of(each) for each in active].count(index) == 1
                self._require(
                    is_alone and index not in self._must_count[uid(job), "succeeded"], "an index runs once", pod
                )


def _releasing_before_counting(job, index, now, decide=decision.decide):
    decided = decide(job, index, now)
    return replace(decided, job=job) if decided.release else decided


def _tally_without_memory(job, pods, tally=counting.tally):
    """It moves pods straight into the counts, whether or not their finalizers have gone."""
    return tally({**job, "status": {**job["status"], "uncountedTerminatedPods": {}, **_with_uncounted(job)}}, pods)


def _with_uncounted(job):
    uncounted = job["status"].get("uncountedTerminatedPods", {})
    return {name: job["status"].get(name, 0) + len(uids) for name, uids in uncounted.items()}


PLANTED = {
    "a pod is counted before it is released": (counting, "tally", _tally_without_memory, "counted twice"),
    "a pod is released before it is noted": (controller, "decide", _releasing_before_counting, "every pod is counted"),
    "parallelism is ignored": (scaling, "_wanted", lambda *_: 4, "exceeds its parallelism"),
}
WORKLOAD = Workload(JobUser, JobInvariants, PLANTED, seeds=40)
