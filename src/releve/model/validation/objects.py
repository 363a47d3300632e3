"""Validates a whole object, by its kind."""

from typing import Any

from releve.model.errors import FieldError
from releve.model.kinds import Kind
from releve.model.types.meta import Fields
from releve.model.validation.metadata import check_metadata, check_metadata_update


def validate(kind: Kind[Any], obj: Fields, old: Fields | None = None) -> list[FieldError]:
    """Why a decoded and defaulted object cannot be created or, given `old`, cannot replace it."""
    errors = list(check_metadata(kind, obj["metadata"]))
    if old is not None:
        errors += check_metadata_update(obj["metadata"], old["metadata"])
    return errors
