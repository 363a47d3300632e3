"""All that a controller is given."""

from random import Random

from msgspec import Struct

from releve.model.objects import Clock
from releve.reconcile.api import Api
from releve.reconcile.events import Recorder


class Context(Struct, frozen=True):
    api: Api
    events: Recorder
    now: Clock
    random: Random
