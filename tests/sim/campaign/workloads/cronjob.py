"""CronJobs in the fault simulation, on a clock that jumps."""

from releve.apiserver.requests import DeleteOptions
from releve.controllers.cronjob import decision
from releve.model.jobs import final_condition
from releve.model.kinds import CRON_JOB, JOB
from releve.model.objects import Key, controller_of, key_of, moment_of
from tests.sim.campaign.invariants import Invariants, uid
from tests.sim.campaign.user import User
from tests.sim.campaign.workload import Workload
from tests.sim.campaign.workloads.job import task
from tests.support.manifests import cron_job


class CronJobUser(User):
    kind, converges_within = CRON_JOB, 1500  # a TTL waits out the time that the clock went back

    async def _install(self, app):
        pick = self._random.choice
        template = task(self._sim, self._random, app, backoffLimit=0, **pick([{}, {"ttlSecondsAfterFinished": 0}]))
        history = {"successfulJobsHistoryLimit": pick([0, 2]), "failedJobsHistoryLimit": pick([0, 1])}
        await self._sim.apply(
            cron_job(app, template=template, concurrencyPolicy=pick(["Allow", "Forbid", "Replace"]), **history)
        )
        await self._jump(app, 60)

    def _own_moves(self):
        return {self._jump: 10, self._toggle_suspension: 1, self._delete_job: 1}

    async def _jump(self, app, seconds=None):
        """The change to the spec makes the controller look at once, and not within a minute."""
        self._sim.clock_offset += seconds or self._random.choice([60, 60, 60, 3600, -60, -120])
        await self._patch(CRON_JOB, Key("default", app), startingDeadlineSeconds=self._random.randint(30, 1000))

    async def _delete_job(self, app):
        for each in self._stored(app).get("status", {}).get("active", ())[:1]:
            await self._sim.server.delete(JOB, key_of({"metadata": each}), DeleteOptions(propagation="Background"))

    async def _mend(self, app):
        if not self._stored(app):
            await self._install(app)
        await self._patch(CRON_JOB, Key("default", app), suspend=True)

    def goals(self, app):
        stored = self._stored(app)
        jobs = [each for each in self._sim.api.list(JOB) if (controller_of(each) or {}).get("uid") == uid(stored)]
        endings = [(final_condition(each) or {}).get("type") for each in jobs]
        return {
            "Jobs": all(map(final_condition, self._sim.api.list(JOB))) and "active" not in stored["status"],
            "TTL": not any("ttlSecondsAfterFinished" in each["spec"] for each in self._sim.api.list(JOB)),
            "history": endings.count("Complete") <= stored["spec"]["successfulJobsHistoryLimit"]
            and endings.count("Failed") <= stored["spec"]["failedJobsHistoryLimit"],
        }


class CronJobInvariants(Invariants):
    def __init__(self):
        super().__init__()
        self._last_runs = {}

    def _written(self, kind, before, after, by_user):
        if kind is JOB and not before and (owner := self._owner(after)):
            run = moment_of(after["metadata"]["annotations"]["batch.kubernetes.io/cronjob-scheduled-timestamp"])
            self._require(run > self._last_runs.get(uid(owner), 0), "no run is doubled", after)
            self._last_runs[uid(owner)] = run
            running = [each for each in self._owned(owner, JOB) if not final_condition(each)]
            self._require(
                owner["spec"]["concurrencyPolicy"] == "Allow" or running == [after], "runs do not overlap", after
            )


def _status_from_jobs_alone(cron_job, jobs, with_status=decision.with_status):
    return with_status({**cron_job, "status": {}}, jobs)


PLANTED = {
    "the last run is forgotten with its Job": (decision, "with_status", _status_from_jobs_alone, "doubled"),
    "running Jobs are not seen": (decision, "_is_active", lambda job: False, "overlap"),
}
WORKLOAD = Workload(CronJobUser, CronJobInvariants, PLANTED, seeds=20)
