"""`tonttu infer`."""


def infer() -> None:
    """Not built yet."""
    raise NotImplementedError
