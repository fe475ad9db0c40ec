; A robot can see whether the keys are in the room that it is in.
(define (domain keys)
  (:requirements :strips :typing :contingent)
  (:types room)
  (:predicates (at ?room - room) (keys-in ?room - room) (holding-keys))

  (:action go
    :parameters (?from ?to - room)
    :precondition (at ?from)
    :effect (and (not (at ?from)) (at ?to)))

  (:action look
    :parameters (?room - room)
    :precondition (at ?room)
    :observe (keys-in ?room))

  (:action take
    :parameters (?room - room)
    :precondition (and (at ?room) (keys-in ?room))
    :effect (and (not (keys-in ?room)) (holding-keys))))
