(deftemplate cup (slot size (type NUMBER)) (multislot holds))
(defglobal ?*made* = 0)
(deffacts table (cup (size 2) (holds tea "hot water")) (cup (size 3.5)) (guest aino))
(defrule fill (logical (guest ?who)) ?cup <- (cup (size ?size)) =>
  (bind ?*made* (+ ?*made* ?size)) (assert (served ?who ?cup)) (enable-timer brew 5))
(defrule done (declare (rate-limit 2 60)) (timer-triggered brew) => (assert (ready)))
