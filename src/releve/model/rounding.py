"""Counts that may be given as percentages."""

from releve.model.types.workload import DeploymentSpec


def scaled_up(value: int | str, total: int) -> int:
    return value if isinstance(value, int) else -(-int(value.removesuffix("%")) * total // 100)


def scaled_down(value: int | str, total: int) -> int:
    return value if isinstance(value, int) else int(value.removesuffix("%")) * total // 100


def rolling_bounds(spec: DeploymentSpec) -> tuple[int, int]:
    """How many pods a rollout may add above `replicas`, and how many it may leave unavailable. Recreate has neither."""
    if (limits := spec["strategy"].get("rollingUpdate")) is None:
        return 0, 0
    replicas = spec["replicas"]
    surge = scaled_up(limits["maxSurge"], replicas)
    unavailable = scaled_down(limits["maxUnavailable"], replicas)
    if surge == unavailable == 0:
        unavailable = 1  # rounding must not leave the rollout with no first step
    return surge, min(unavailable, replicas)
