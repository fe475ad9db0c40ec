; Quantifiers, conditional effects and costs. Try --method partial-order --draw plan.svg.
(define (domain film-night)
  (:requirements :adl :action-costs)
  (:types blind lamp)
  (:predicates (closed ?blind - blind) (on ?lamp - lamp) (on-main-switch ?lamp - lamp)
               (popcorn) (playing))
  (:functions (total-cost) - number (seconds-to-close ?blind - blind) - number)

  (:action close
    :parameters (?blind - blind)
    :effect (and (closed ?blind) (increase (total-cost) (seconds-to-close ?blind))))

  (:action make-popcorn
    :parameters (?lamp - lamp)
    :precondition (on ?lamp)
    :effect (and (popcorn) (increase (total-cost) 180)))

  (:action press-main-switch
    :parameters ()
    :effect (and (forall (?lamp - lamp) (when (on-main-switch ?lamp) (not (on ?lamp))))
                 (increase (total-cost) 1)))

  (:action start-projector
    :parameters ()
    :precondition (and (forall (?blind - blind) (closed ?blind))
                       (not (exists (?lamp - lamp) (on ?lamp))))
    :effect (and (playing) (increase (total-cost) 30))))
