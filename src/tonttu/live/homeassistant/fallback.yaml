blueprint:
  name: Tonttu fallback
  description: >-
    When Tonttu's heartbeat stops, turn on the automations that it had turned off, and give the
    thermostats their owner's set points back. Tonttu lists both in the description of the label
    "Tonttu fallback".
  domain: automation
  homeassistant:
    min_version: 2025.7.0
  input:
    silence:
      name: Silence
      description: How long to wait for a heartbeat. One comes each minute.
      default: {minutes: 5}
      selector:
        duration:

mode: restart
variables:
  beat: "{{ states('input_text.tonttu_heartbeat') }}"

triggers:
  - id: silence
    trigger: state
    entity_id: input_text.tonttu_heartbeat
    to: null
    for: !input silence
  # Either of these makes Home Assistant forget how long the silence has lasted.
  - trigger: homeassistant
    event: start
  - trigger: event
    event_type: automation_reloaded

conditions:
  - "{{ beat not in ['idle', 'restored', 'unknown'] }}"

actions:
  - if: "{{ trigger.id != 'silence' }}"
    then:
      - delay: !input silence
  - condition: "{{ is_state('input_text.tonttu_heartbeat', beat) }}"
  - variables:
      plan: "{{ (label_description(label_id('Tonttu fallback')) or '{}') | from_json }}"
  - repeat:
      for_each: "{{ plan.get('automations', []) }}"
      sequence:
        - action: automation.turn_on
          target: {entity_id: "{{ repeat.item }}"}
          continue_on_error: true
  - repeat:
      for_each: "{{ plan.get('set_points', {}) | select('has_value') | list }}"
      sequence:
        - variables:
            domain: "{{ repeat.item.split('.')[0] }}"
            point: "{{ plan.set_points[repeat.item] }}"
        - if: "{{ domain in ['climate', 'water_heater'] }}"
          then:
            - action: "{{ domain }}.set_temperature"
              target: {entity_id: "{{ repeat.item }}"}
              data: {temperature: "{{ point }}"}
              continue_on_error: true
        # A value out of range would end the whole run, in spite of continue_on_error.
        - if: >-
            {{ domain in ['number', 'input_number']
               and state_attr(repeat.item, 'min') <= point <= state_attr(repeat.item, 'max') }}
          then:
            - action: "{{ domain }}.set_value"
              target: {entity_id: "{{ repeat.item }}"}
              data: {value: "{{ point }}"}
              continue_on_error: true
  - action: input_text.set_value
    target: {entity_id: input_text.tonttu_heartbeat}
    data: {value: restored}
  - action: persistent_notification.create
    data:
      notification_id: tonttu_fallback
      title: Tonttu has stopped
      message: Your own automations and set points are back in charge until it returns.
