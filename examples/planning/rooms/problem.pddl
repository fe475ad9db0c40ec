; Someone is in the bedroom. Only the bathroom has a light, and it is off.
(define (problem dark-bedroom)
  (:domain rooms)
  (:objects someone - person bedroom bathroom - room)
  (:init (in someone bedroom) (has-light bathroom))
  (:goal (happy someone)))
