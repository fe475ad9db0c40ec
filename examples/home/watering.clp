; Twenty minutes of watering each evening, unless the day has been wet.

(defrule water
  "It is 21:00, and the day has been dry."
  (time 21 0)
  (not (reading sensor.rain_today ?mm&:(>= ?mm 2)))
  =>
  (want-for 1200 switch.sprinkler on)
  (enable-timer watered 1200))

(defrule stop-watering
  "The lawn has had its 20 minutes."
  (timer-triggered watered)
  =>
  (want-for 600 switch.sprinkler off))
