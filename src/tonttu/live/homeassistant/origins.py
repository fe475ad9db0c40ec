"""Who made a change, as far as its context shows."""

import re
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from tonttu.home.history.states import UNAVAILABLE
from tonttu.live.homeassistant.mirror import Context, State
from tonttu.live.link import Origin

NO_STATE = (UNAVAILABLE, "unknown")
_REMEMBERED = 4096
_BUTTON = re.compile(
    r"state of ((event|button|input_button)\.\w+|sensor\.\w+_(action|click))"
    r"|event '(zha_event|deconz_event|hue_event|lutron_caseta_button_event|shelly\.click"
    r"|zwave_js_value_notification|tag_scanned|mobile_app_notification_action)'"
    r"|mqtt topic .*/action|Tag scanned"
)


def is_button(source: object) -> bool:
    """Tell whether an automation's trigger, as Home Assistant describes it, is somebody's press.

    >>> is_button("state of event.hall_dimmer"), is_button("time pattern")
    (True, False)
    """
    return bool(_BUTTON.fullmatch(str(source)))


class Origins:
    """Remembers the contexts of our recent calls and of recent automation runs.

    The token's user does not mark a change as ours, as it is often the owner's own user.
    """

    def __init__(self, user_id: str) -> None:
        self.calls_under_way = 0  # Their changes arrive before the answers that name the contexts.
        self._user_id = user_id
        self._known: OrderedDict[str, tuple[Origin, str]] = OrderedDict()

    def note_call(self, result: Mapping[str, Any]) -> None:
        """Take the answer to a call of ours."""
        self._note(result["context"]["id"], Origin.US, "")

    def note_automation(self, event: Mapping[str, Any]) -> None:
        """Take an `automation_triggered` event, the only sign of one that runs by the clock."""
        origin = Origin.USER if is_button(event["data"].get("source")) else Origin.AUTOMATION
        self._note(event["context"]["id"], origin, event["data"]["entity_id"])

    def of(self, old: State | None, new: State) -> tuple[Origin, str]:
        """Return the origin of a change, and the automation that made it, if one did."""
        found = self._of_context(new.context)
        is_gap = old is None or old.state in NO_STATE or new.state in NO_STATE
        return (Origin.SNAPSHOT, "") if is_gap and found[0] is Origin.DEVICE else found

    def _of_context(self, context: Context) -> tuple[Origin, str]:
        if context.id in self._known:
            return self._known[context.id]
        if context.parent_id:
            return self._known.get(context.parent_id, (Origin.AUTOMATION, ""))
        if context.user_id == self._user_id and self.calls_under_way:
            return Origin.US, ""
        return Origin.USER if context.user_id else Origin.DEVICE, ""

    def _note(self, context_id: str, origin: Origin, automation: str) -> None:
        self._known[context_id] = origin, automation
        if len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)
