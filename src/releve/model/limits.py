"""How much a manifest or a request may hold. Each limit is far above what real ones need."""

MAX_DEPTH = 100
MAX_VALUES = 1_000_000  # in one YAML file or body
MAX_ALIAS_BYTES = 3 * 2**20  # what aliases may add to it
MAX_FILE_BYTES = 64 * 2**20
MAX_ERRORS = 100  # that validation lists for one object


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return False
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return True
