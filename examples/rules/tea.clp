; tonttu rules run examples/rules/tea.clp --seconds 600 --watch

(deftemplate pot
  (slot tea (type SYMBOL))
  (slot steep-seconds (type INTEGER) (default 240))
  (slot state (allowed-symbols dry steeping ready)))

(deffacts breakfast
  (pot (tea black))
  (pot (tea green) (steep-seconds 120)))

(defrule pour
  ?pot <- (pot (tea ?tea) (state dry) (steep-seconds ?seconds))
  =>
  (modify ?pot (state steeping))
  (enable-timer ?tea ?seconds))

(defrule strain
  (timer-triggered ?tea)
  ?pot <- (pot (tea ?tea) (state steeping))
  =>
  (modify ?pot (state ready))
  (println "The " ?tea " tea is ready after " (integer (time)) " s."))

(defrule serve
  (declare (salience -1))
  (forall (pot (tea ?tea)) (pot (tea ?tea) (state ready)))
  =>
  (println "Breakfast is served."))
