"""Which of a source's files a task takes."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase


def chooser(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], bool]:
    """Patterns work as in `.gitignore`, in any case. One that matches a folder matches all that is in it.

    A path that ends with a slash is a folder, which is wanted unless it is excluded.

    >>> wanted = chooser(["*.sql"], ["old/", "/load/*_test.sql"])
    >>> [wanted(path) for path in ("a/b.SQL", "a/old/b.sql", "load/x_test.sql", "load/deep/x_test.sql")]
    [True, False, False, True]
    """
    included, excluded = ([_segments(pattern) for pattern in some] for some in (include, exclude))

    def wanted(path: str) -> bool:
        if not included and not excluded:
            return True
        parts = path.casefold().split("/")
        if included and parts[-1] and not any(_matches(pattern, parts) for pattern in included):
            return False
        return not any(_matches(pattern, parts) for pattern in excluded)

    return wanted


def _segments(pattern: str) -> list[str]:
    pattern = pattern.replace("\\", "/").casefold()
    anywhere = ["**"] if "/" not in pattern.rstrip("/") else []
    below = ["*"] if pattern.endswith("/") else []
    return [*anywhere, *(part for part in pattern.split("/") if part not in ("", ".")), *below]


def _matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    reached = {0}  # how many parts the pattern so far can have matched
    for segment in pattern:
        if segment == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], segment)}
        if not reached:
            return False
    return True
