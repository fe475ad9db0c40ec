"""`tonttu plan`."""


def plan() -> None:
    """Not built yet."""
    raise NotImplementedError
