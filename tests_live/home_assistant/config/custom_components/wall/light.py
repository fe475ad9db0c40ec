from homeassistant.components.light import ColorMode, LightEntity


async def async_setup_platform(hass, config, async_add_entities, discovery_info=None):
    lights = [WallLight(name) for name in config["names"]]
    async_add_entities(lights)

    async def flip(call):
        """Report a state as a real device does: with no word of who caused it."""
        [light] = [light for light in lights if light.entity_id == call.data["light"]]
        light._attr_available = call.data["state"] != "unavailable"
        light._attr_is_on = call.data["state"] == "on"
        if call.data["later"]:
            light._context = light._context_set = None
        light.async_write_ha_state()

    hass.services.async_register("wall", "flip", flip)


class WallLight(LightEntity):
    _attr_should_poll = False
    _attr_is_on = False
    _attr_brightness = 128
    _attr_color_mode = ColorMode.BRIGHTNESS
    _attr_supported_color_modes = frozenset([ColorMode.BRIGHTNESS])

    def __init__(self, name):
        self._attr_name = self._attr_unique_id = name

    async def async_turn_on(self, **options):
        self._attr_is_on = True
        self._attr_brightness = options.get("brightness", self._attr_brightness)
        self.async_write_ha_state()

    async def async_turn_off(self, **options):
        self._attr_is_on = False
        self.async_write_ha_state()
