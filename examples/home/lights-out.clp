; Lights out in the bedroom after 23:00. A person's own press still wins, for a quarter of an hour.

(defrule lights-out
  "It is past 23:00."
  (logical (schedule night))      ; With `logical`, the wish ends when the night does.
  =>
  (want light.bedroom off))
