; A room that lights when someone enters it empty.

(defrule light-the-hall
  "Someone came into the empty hall."
  (occupied hall)                 ; It fires when this becomes true, and not again while it holds.
  (not (daylight hall))
  =>
  (want light.hall on))

(defrule darken-the-hall
  "The hall is empty."
  (empty hall)
  =>
  (want light.hall off))
