"""A first `home.toml`, drafted from the names and the timing of what a history holds."""

from tonttu.home.draft.grouping import Draft, DraftRoom, draft_rooms
from tonttu.home.draft.names import may_matter
from tonttu.home.draft.writing import draft_text

__all__ = ["Draft", "DraftRoom", "draft_rooms", "draft_text", "may_matter"]
