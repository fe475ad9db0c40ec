; A rule starts a goal, and another tells how it went.

(defrule everyone-has-left
  (changed person.resident home ~home ?)
  =>
  (start-goal leave-the-house))

(defrule tell-of-a-failure
  "The house could not be left as it should."
  (goal leave-the-house failed)
  =>
  (notify notify.phone "Not everything was done when you left."))
