"""Rules about what a drain meets."""

from collections.abc import Iterator
from itertools import pairwise

from releve.model.rounding import scaled_up
from releve.tools.check.findings import Finding, counted
from releve.tools.check.release import Release, selector_of
from releve.tools.check.subjects import Subject

_FIX = "Use `maxUnavailable: 1`, with at least two replicas."


def check_budgets(release: Release) -> Iterator[Finding]:
    for budget in release.all("PodDisruptionBudget"):
        if selector_of(budget).terms is not None:
            yield from _blocking(release, budget)
    for workload in release.workloads:
        budgets = release.budgets_of(workload)
        for one, other in pairwise(budgets):
            if one.namespace == other.namespace:
                message = (
                    f"{one} also selects {workload}: the API refuses to evict a pod with two budgets, so drains fail."
                )
                yield from other.finding(
                    "overlapping-budgets", ("spec", "selector"), message, "Keep one budget for each pod."
                )
        if not budgets and workload.is_rolled and "replicas" in workload.spec and release.sizes_of(workload)[0] > 1:
            message = "No PodDisruptionBudget covers it: a drain may evict all its pods at once."
            yield from workload.finding(
                "no-budget", ("spec", "replicas"), message, "Add a budget with `maxUnavailable: 1`."
            )


def _blocking(release: Release, budget: Subject) -> Iterator[Finding]:
    field = next((name for name in ("minAvailable", "maxUnavailable") if name in budget.spec), None)
    if field is None:
        message = "With neither minAvailable nor maxUnavailable it allows no eviction: every drain will hang."
        yield from budget.finding("budget-blocks-eviction", ("spec",), message, _FIX)
        return
    limit, at = budget.spec[field], ("spec", field)
    if limit in ((0, "0%") if field == "maxUnavailable" else ("100%",)):
        message = f"`{field}: {limit}` allows no eviction: every drain will hang."
        yield from budget.finding("budget-blocks-eviction", at, message, _FIX)
        return
    workloads = release.selected_by(budget)
    if field == "maxUnavailable" or not all("replicas" in each.spec and release.is_whole(each) for each in workloads):
        return
    sizes = [release.sizes_of(workload) for workload in workloads]
    fewest, most = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
    if 0 < most <= scaled_up(limit, most):
        message = f"`{field}: {limit}` of {counted(most, 'replica')} allows no eviction: every drain will hang."
        yield from budget.finding("budget-blocks-eviction", at, message, _FIX)
    elif 0 < fewest <= scaled_up(limit, fewest):
        message = f"`{field}: {limit}` allows no eviction at the autoscaler's minimum of {fewest}: a drain then hangs."
        yield from budget.finding(
            "budget-blocks-at-minimum", at, message, "Use `maxUnavailable: 1`, or raise minReplicas."
        )
