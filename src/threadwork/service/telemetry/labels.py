"""Keeps the names that users choose out of labels, or at least few."""

MAX_SERIES = 500
OTHER = "(other)"


class LabelNames:
    """One for each kind of thing that is named. Prometheus takes an empty label for no label."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self._seen: set[tuple[str, ...]] = set()

    def __call__(self, *names: str) -> tuple[str, ...]:
        if not self.shown:
            return ("",) * len(names)
        if len(self._seen) < MAX_SERIES:
            self._seen.add(names)
        return names if names in self._seen else (OTHER,) * len(names)
