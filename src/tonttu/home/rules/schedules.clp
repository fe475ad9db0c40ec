; What the schedules of home.toml do. The first fact that each rule matches names the schedule.

(defrule tonttu-during
  (logical (tonttu-during ?schedule ?device ?state) (schedule ?schedule))
  =>
  (want ?device ?state))

; What comes after is owed until the device has it, so that no outage leaves a sprinkler running.

(defrule tonttu-begun
  (schedule ?schedule)
  (tonttu-after ?schedule ?device ?)
  =>
  (assert (tonttu-owed ?schedule ?device)))

(defrule tonttu-after
  (logical (tonttu-after ?schedule ?device ?state)
           (tonttu-owed ?schedule ?device)
           (not (schedule ?schedule)))
  =>
  (tonttu-want-after ?schedule ?device ?state)
  (enable-timer (sym-cat ?schedule / ?device) 60))

(defrule tonttu-paid
  (declare (salience -10000))
  ?owed <- (tonttu-owed ?schedule ?device)
  (not (schedule ?schedule))
  (tonttu-after ?schedule ?device ?state)
  (or (and (timer-triggered =(sym-cat ?schedule / ?device)) (state ?device ?state))
      (changed ?device ? ? person))
  =>
  (retract ?owed))
