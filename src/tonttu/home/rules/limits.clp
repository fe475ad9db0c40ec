; The limits of every home. They run before the household's own, and the first veto is the reason.
; The facts are in facts.py. A limit that reads (state ...) or (reading ...) gets them as they are
; when the command is reviewed.

(defglobal ?*first* = 10000)

; Locks, garage doors, alarms and ovens

(defrule tonttu-needs-an-opt-in
  (declare (salience ?*first*))
  (command (output ?device))
  (kind ?device ?kind&~plain)
  (not (opted-in ?device))
  =>
  (veto ?device " is of the kind '" ?kind "', which is commanded only with opt_in = true under"
        " [devices.\"" ?device "\"] in home.toml."))

(defrule tonttu-closed-to-learners
  (declare (salience ?*first*))
  (command (output ?device) (decider ?decider&~Rules&~Goals))
  (kind ?device ?kind&~plain)
  (opted-in ?device)
  =>
  (veto ?device " is of the kind '" ?kind "', which only the household's rules, schedules and"
        " goals may command, and not " ?decider "."))

; What a device may be given

(defrule tonttu-only-the-listed-states
  (declare (salience ?*first*))
  (command (output ?device) (value ?value) (action ?action))
  (exists (allowed ?device ?))
  (not (allowed ?device ?value|?action))
  =>
  (veto "'" (if (eq ?action nil) then ?value else ?action) "' is not among the states that"
        " home.toml lists for " ?device "."))

(defrule tonttu-a-light-is-on-or-off
  (declare (salience ?*first*))
  (command (output ?light) (value ?value&~on&~off) (action nil))
  (light ?light ?)
  =>
  (veto ?light " can be on or off, but not '" ?value "'."))

; An action reaches no entity but its own

(defrule tonttu-no-other-targets
  (declare (salience ?*first*))
  (command (output ?device))
  (data ?key&entity_id|device_id|area_id|floor_id|label_id|entities|group_members $?)
  =>
  (veto "The key '" ?key "' would reach other devices than " ?device "."))

(defrule tonttu-no-other-domains
  (declare (salience ?*first*))
  (command (output ?device) (action ?action&~nil&:(str-index "." (str-cat ?action))))
  =>
  (veto "'" ?action "' should be an action of " ?device " itself, with no domain before it."))

(defrule tonttu-no-other-scripts
  "Each script is also an action of the domain 'script', whichever entity is named."
  (declare (salience ?*first*))
  (command (output ?device&:(eq 1 (str-index "script." ?device)))
           (action ?action&~nil&~turn_on&~turn_off&~toggle))
  =>
  (veto "A script takes turn_on, turn_off or toggle, and not '" ?action "'."))

(defrule tonttu-no-other-notifiers
  "So is each notifier, of the domain 'notify'."
  (declare (salience ?*first*))
  (command (output ?device&:(eq 1 (str-index "notify." ?device))) (action ~send_message))
  =>
  (veto ?device " takes only messages, as in (notify " ?device " \"Hello\")."))
