# A small flat. The fixture writes core.yaml (place and units) beside this file.
homeassistant: !include core.yaml

api:
config:
history:
input_text:
logbook:
onboarding:
person:
recorder:
  commit_interval: 0
search:

automation: !include automations.yaml

# Tests set these, and the sensors below follow.
input_boolean:
  hall_motion:
  study_motion:
  front_door:
  boiler:
input_number:
  study_temperature: {min: -50, max: 120, step: 0.1, initial: 18}
input_button:
  remote:
input_select:
  house_mode:
    options: [Day, Night]

light:
  - platform: wall
    names: [Hall, Desk, Shelf, Porch]
  - platform: group
    name: Study
    unique_id: study
    entities: [light.desk, light.shelf]

template:
  - binary_sensor:
      - name: Hall motion
        unique_id: hall_motion
        device_class: motion
        state: "{{ states('input_boolean.hall_motion') }}"
      - name: Study motion
        unique_id: study_motion
        device_class: occupancy
        state: "{{ states('input_boolean.study_motion') }}"
      - name: Front door
        unique_id: front_door
        device_class: door
        state: "{{ states('input_boolean.front_door') }}"
  - sensor:
      - name: Study temperature
        unique_id: study_temperature
        device_class: temperature
        unit_of_measurement: °C
        state: "{{ states('input_number.study_temperature') }}"
  - switch:
      - {name: Kettle, unique_id: kettle, turn_on: [], turn_off: []}
  - cover:
      - {name: Blind, unique_id: blind, optimistic: true, set_cover_position: [delay: 0]}

media_player:
  - platform: universal
    name: Radio
    state_template: "{{ states('switch.kettle') }}"
    commands:
      turn_on: {action: switch.turn_on, target: {entity_id: switch.kettle}}
      turn_off: {action: switch.turn_off, target: {entity_id: switch.kettle}}

notify:

climate:
  - platform: generic_thermostat
    name: Study
    unique_id: study
    heater: input_boolean.boiler
    target_sensor: sensor.study_temperature
    initial_hvac_mode: heat

script:
  study_off:
    sequence:
      - {action: light.turn_off, target: {area_id: study}}
