"""The link to an MQTT broker: Zigbee2MQTT's devices, plain topics, and entities of our own."""

from tonttu.live.mqtt.link import MqttLink

__all__ = ["MqttLink"]
