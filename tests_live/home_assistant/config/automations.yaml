- id: porch
  alias: Porch by door
  triggers: [{trigger: state, entity_id: binary_sensor.front_door, to: "on"}]
  conditions: [{condition: state, entity_id: binary_sensor.hall_motion, state: "off"}]
  actions: [{action: light.turn_on, target: {entity_id: light.porch}}]
- id: night
  alias: Study off at night
  triggers: [{trigger: state, entity_id: input_select.house_mode, to: Night}]
  actions: [{action: script.study_off}]
- id: clock
  alias: Porch by clock
  initial_state: false
  triggers: [{trigger: time_pattern, seconds: "*"}]
  actions: [{action: light.turn_on, target: {entity_id: light.porch}}]
- id: remote
  alias: Hall by remote
  triggers: [{trigger: state, entity_id: input_button.remote}]
  actions: [{action: light.toggle, target: {entity_id: light.hall}}]
