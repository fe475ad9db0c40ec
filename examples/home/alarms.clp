; Which alarm to show in which room: the gravest, wherever somebody is. Only a grave one may wake.

(deffacts alarms
  (alarm binary_sensor.kitchen_smoke 3 "Smoke in the kitchen!")
  (alarm binary_sensor.bathroom_leak 2 "Water on the bathroom floor.")
  (alarm binary_sensor.washer_done 1 "The washing is done.")
  (display living_room notify.living_room_tv 1)      ; The least grave alarm that it shows.
  (display bedroom notify.bedroom_speaker 2))

(defrule sounding
  (declare (salience 1))
  (logical (alarm ?sensor ?gravity ?text) (state ?sensor on))
  =>
  (assert (sounding ?gravity ?text)))

(defrule show-the-gravest-alarm
  "It is the gravest alarm, and somebody may be in the room."
  (sounding ?gravity ?text)
  (not (sounding ?other&:(> ?other ?gravity) ?))
  (display ?room ?display ?least&:(>= ?gravity ?least))
  (not (and (empty ?room) (test (< ?gravity 3))))    ; Smoke is announced everywhere.
  =>
  (notify ?display ?text))
