; On a weekday morning, the bathroom is lit before the one who gets up has reached it.

(defrule light-the-bathroom-ahead
  "Someone is up on a weekday morning, and the bathroom comes next."
  (declare (rate-limit 1 7200))
  (schedule weekday-morning)
  (changed binary_sensor.bedroom_motion off on ?)
  =>
  (want-for 300 light.bathroom on))
