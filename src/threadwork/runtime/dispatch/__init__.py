"""From a ready step to its result: effects, the task queue, claims and calls."""
