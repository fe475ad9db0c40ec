"""What an entity's names say about its job and its room."""

import re
import unicodedata

Words = tuple[str, ...]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_RADAR = _set("presence mmwave radar fp1 fp1e fp2 fp300 ld2410 ld2412 ld2450 prasenz lasnaolo")
_MOTION = _set(
    "motion occupancy occupied pir movement bewegung bewegungsmelder beweging mouvement "
    "movimiento liike liiketunnistin rorelse"
)
_DOOR = _set("door contact opening tur tuer deur porte puerta ovi dorr")
_LUX = _set("illuminance illumination lux lx lightlevel lightsensor ambientlight helligkeit")
_LAMP = _set("light lights lamp lamps licht lampe valo valot lampa luz lumiere")
_JOB_WORDS = _RADAR | _MOTION | _DOOR | _LUX | _LAMP | _set("sensor level detected detection state")
_FILLER = _JOB_WORDS | _set(
    "aqara lumi xiaomi hue philips signify ikea tradfri vallhorn parasoll sonoff ewelink snzb tuya "
    "shelly blu zigbee zwave esphome esp aeotec fibaro zooz ring eve tapo wiz lifx yeelight "
    "apollo everything one lite multisensor multi smart binary home security ias zone iaszone "
    "magnet aq on off is open of the and status detector device switch relay dimmer bulb color "
    "white led strip spot spots ceiling wall floor desk table main area room left right light"
)
_SETTINGS = _set("battery tamper enable enabled indicator backlight sensitivity threshold timeout")
_NOT_A_DOOR = _set("window fenster raam fenetre ikkuna fridge freezer cabinet drawer oven mailbox")
_NOT_A_ROOM = _set(
    "outdoor outdoors garden yard backyard driveway patio terrace porch doorbell car "
    "all any anyone house phone iphone"
)
_QUALIFIERS = _set("upstairs downstairs upper lower master guest kids front back small big")
_ROOMS = {
    word: spellings.split()[0]
    for spellings in [
        "living_room living livingroom lounge",
        "dining_room dining diningroom",
        "bathroom bath",
        "hall hallway",
        "entry entrance entryway foyer",
        "stairs staircase stairway",
        *_set(
            "kitchen bedroom toilet wc ensuite corridor landing office study laundry utility "
            "garage basement cellar attic pantry closet nursery den playroom workshop sauna "
            "kuche kueche wohnzimmer schlafzimmer badezimmer bad flur buro keller kinderzimmer "
            "keuken woonkamer slaapkamer badkamer gang cuisine salon chambre couloir bureau "
            "cocina dormitorio bano pasillo keittio olohuone makuuhuone kylpyhuone eteinen "
            "kok vardagsrum sovrum badrum"
        ),
    ]
    for word in spellings.split()
}
_CASAS_ROLES = {"m": "motion", "ma": "motion", "d": "doors", "l": "lights", "ll": "lights"}
_CASAS_CODE = re.compile(r"([a-z]{1,5})\d+(\.|$)")
_BY_CLASS = {"motion": "motion", "occupancy": "motion", "presence": "presence"}
# A CASAS log runs its words together, as in "KitchenLight".
_GLUED = re.compile(r"(?<=[a-z]{3})(light|door|chair|area|temperature)(?=\.|$)")


def words_of(name: str) -> Words:
    """Split a name into words, in lower case and with no accents.

    >>> words_of("Küche2 Motion-Sensor (FP2)")
    ('kuche', '2', 'motion', 'sensor', 'fp2')
    """
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.lower()))
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain)):
        stem = word.rstrip("0123456789")
        words += [stem, word[len(stem) :]] if stem != word and stem in _ROOMS else [word]
    return tuple(words)


def id_words(entity: str) -> Words:
    """Return the words of an entity id, without its domain."""
    if is_casas(entity):
        return words_of(_GLUED.sub(r" \1", entity))
    return words_of(entity.partition(".")[2])


def may_matter(entity: str, device_class: str) -> bool:
    """Tell whether an entity is worth reading for a draft."""
    is_switchable = entity.startswith(("binary_sensor.", "light.", "switch."))
    return is_switchable or role_of(entity, device_class, "") is not None


def role_of(entity: str, device_class: str, friendly_name: str) -> str | None:
    """Return the key of `Room` that an entity belongs under, if any.

    >>> role_of("binary_sensor.study_fp2", "occupancy", ""), role_of("sensor.hall_lux", "", "")
    ('presence', 'illuminance')
    """
    spoken = id_words(entity) + words_of(friendly_name)
    words = {*spoken, *map(str.__add__, spoken, spoken[1:])}
    domain = entity.partition(".")[0]
    if words & _SETTINGS:
        return None
    if is_casas(entity):
        if code := _CASAS_CODE.match(entity):
            return "illuminance" if code[1] == "ls" else _CASAS_ROLES.get(code[1])
        if device_class == "door" or "temperature" in words:
            return "doors" if device_class else None
        return "lights" if words & _LAMP else "motion"
    if domain == "light" or (domain == "switch" and words & _LAMP):
        return "lights"
    if domain == "sensor":
        is_lux = device_class == "illuminance" if device_class else words & _LUX
        return "illuminance" if is_lux else None
    if domain != "binary_sensor":
        return None
    if device_class in ("door", "garage_door", "opening"):
        return None if words & _NOT_A_DOOR else "doors"
    if device_class == "motion" or (device_class and device_class not in _BY_CLASS):
        return _BY_CLASS.get(device_class)
    if words & _RADAR and spoken[-1] not in ("pir", "motion"):
        return "presence"
    if device_class or words & _MOTION:
        return _BY_CLASS.get(device_class, "motion")
    return "doors" if words & _DOOR and not words & _NOT_A_DOOR else None


def is_outside_rooms(words: Words) -> bool:
    """Tell whether a name is that of something outdoors, carried about, or for the whole home."""
    return bool(_NOT_A_ROOM.intersection(words)) and not any(word in _ROOMS for word in words)


def device_of(words: Words) -> Words:
    """Return the words that the entities of one device share."""
    return tuple(word for word in words if word not in _JOB_WORDS)


def rooms_named(words: Words) -> list[Words]:
    """Return each known kind of room in a name, with the words that tell it from others.

    >>> rooms_named(words_of("hue_guest_bedroom_2_to_hallway_door"))
    [('guest', 'bedroom', '2'), ('hall',)]
    """
    rooms: list[Words] = []
    start = 0
    for at, word in enumerate(words):
        if word in _ROOMS:
            end = at + 1 + (words[at + 1 : at + 2] == ("room",))
            after = [w for w in words[end : end + 1] if w in _QUALIFIERS or re.fullmatch(r"\d", w)]
            rooms.append((*telling_words(words[start:at]), _ROOMS[word], *after))
            start = end + len(after)
    return list(dict.fromkeys(rooms))


def telling_words(words: Words) -> Words:
    """Return the words that are not a job, a maker, a model or a serial number."""
    return tuple(w for w in dict.fromkeys(words) if w.isalpha() and len(w) > 2 and w not in _FILLER)


def is_casas(entity: str) -> bool:
    """Tell a CASAS name, such as "m001" or "bedroom.closet", from a Home Assistant id."""
    domain, dot, _ = entity.partition(".")
    return not dot or ("_" not in entity and domain not in _DOMAINS)


_DOMAINS = _set(
    "automation button calendar camera climate conversation counter cover event fan group "
    "humidifier image light lock number person plant remote scene schedule script select sensor "
    "siren sun switch text timer todo update vacuum valve weather zone"
)
