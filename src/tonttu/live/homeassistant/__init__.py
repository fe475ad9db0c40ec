"""The link to Home Assistant, over its WebSocket API."""

from tonttu.live.homeassistant.link import HomeAssistantLink

__all__ = ["HomeAssistantLink"]
