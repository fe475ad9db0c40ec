; Internal rules change only facts. The last two rules act on those facts.

; Persistence: the living room stays in use until it has been empty for half an hour.

(defrule living-room-in-use
  (occupied living_room)
  =>
  (disable-timer left-living-room)
  (assert (in-use living_room)))

(defrule living-room-left
  (in-use living_room)
  (not (occupied living_room))
  =>
  (enable-timer left-living-room 1800))

(defrule living-room-out-of-use
  (timer-triggered left-living-room)
  ?use <- (in-use living_room)
  =>
  (retract ?use))

; Heating: it is cold from below 19.5 degrees until 21 is reached, or the sensor is lost.

(defrule cold
  (reading sensor.living_room_temperature ?celsius&:(< ?celsius 19.5))
  =>
  (assert (cold living_room)))

(defrule no-longer-cold
  ?cold <- (cold living_room)
  (or (reading sensor.living_room_temperature ?celsius&:(>= ?celsius 21))
      (unavailable sensor.living_room_temperature))
  =>
  (retract ?cold))

(defrule heat
  "The living room is in use, and cold."
  (in-use living_room)
  (cold living_room)
  =>
  (want switch.radiator on))

(defrule stop-heating
  "The living room is warm, or not in use."
  (not (and (in-use living_room) (cold living_room)))
  =>
  (want switch.radiator off))
