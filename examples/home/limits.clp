; The household's own limits. They stop a command from any rule, goal or learner.

(defrule no-heating-the-balcony
  (command (output switch.radiator) (value on))
  (state binary_sensor.balcony_door on)
  =>
  (veto "The balcony door is open."))
