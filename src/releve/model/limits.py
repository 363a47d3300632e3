"""How much a manifest or a request may hold. Each limit is far above what real ones need."""

MAX_DEPTH = 100
MAX_FILE_VALUES = 2_000_000  # keys included
MAX_OBJECT_VALUES = 200_000  # in YAML that holds one object, such as a request's body
MAX_ALIAS_BYTES = 3 * 2**20  # what aliases may add to either
MAX_FILE_BYTES = 64 * 2**20
MAX_ERRORS = 100  # that validation lists for one object
MAX_QUOTED = 2000  # characters of a value that an error repeats


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return False
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return True
