"""The page: what the running service believes and does, and the owner's controls."""

from tonttu.web.access import Access
from tonttu.web.server import serving

__all__ = ["Access", "serving"]
