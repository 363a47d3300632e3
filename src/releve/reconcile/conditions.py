"""Setting a status condition."""

from typing import cast

from releve.model.objects import condition, timestamp
from releve.model.types.meta import Condition, Json, R


def with_condition(obj: R, new: Condition, now: float) -> R:
    """A copy with the condition in its former place. Its transition time moves only with its status."""
    former, status = condition(obj, new["type"]), cast(Json, obj).get("status", {})
    since = former.get("lastTransitionTime") if former.get("status") == new["status"] else None
    new = {**new, "lastTransitionTime": since or timestamp(now)}
    conditions = {each["type"]: each for each in status.get("conditions") or ()} | {new["type"]: new}
    return cast(R, {**obj, "status": {**status, "conditions": list(conditions.values())}})
