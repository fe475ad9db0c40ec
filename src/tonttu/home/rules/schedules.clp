; What the schedules of home.toml do. The first fact that each rule matches names the schedule.

(defrule tonttu-during
  (logical (tonttu-during ?schedule ?device ?state) (schedule ?schedule))
  =>
  (want ?device ?state))

(defrule tonttu-begun
  (schedule ?schedule)
  =>
  (assert (tonttu-begun ?schedule)))

(defrule tonttu-after
  (tonttu-after ?schedule ?device ?state)
  (tonttu-begun ?schedule)
  (not (schedule ?schedule))
  =>
  (set ?device ?state))

(defrule tonttu-ended
  (declare (salience -10000))
  ?begun <- (tonttu-begun ?schedule)
  (not (schedule ?schedule))
  =>
  (retract ?begun))
