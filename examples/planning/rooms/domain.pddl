; People move only into a lit room, and can be made happy in one.
(define (domain rooms)
  (:requirements :strips :typing :negative-preconditions)
  (:types person room)
  (:predicates (in ?who - person ?room - room)
               (has-light ?room - room)
               (lit ?room - room)
               (happy ?who - person))

  (:action light
    :parameters (?room - room)
    :precondition (and (has-light ?room) (not (lit ?room)))
    :effect (lit ?room))

  (:action move
    :parameters (?who - person ?from ?to - room)
    :precondition (and (in ?who ?from) (lit ?to))
    :effect (and (not (in ?who ?from)) (in ?who ?to)))

  (:action be-happy
    :parameters (?who - person ?room - room)
    :precondition (and (in ?who ?room) (lit ?room))
    :effect (happy ?who)))
