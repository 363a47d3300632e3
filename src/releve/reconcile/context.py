"""All that a controller is given."""

from dataclasses import dataclass
from random import Random

from releve.model.objects import Clock
from releve.reconcile.api import Api
from releve.reconcile.events import Recorder


@dataclass(frozen=True)
class Context:
    api: Api
    events: Recorder
    now: Clock
    random: Random
