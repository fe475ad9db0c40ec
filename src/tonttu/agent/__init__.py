"""An event-driven agent: deciders side by side, arbitration by priority, a guard, and reasons."""

from tonttu.agent.actions import Action
from tonttu.agent.deciders import Hold, Reflex
from tonttu.agent.goal_decider import Goal, Goals, goal_request, goal_status
from tonttu.agent.guard import Check, Guard
from tonttu.agent.loop import Agent, Context, Decider
from tonttu.agent.messages import Cause, Command, Event, Mode, Reason, Step, Veto, idle_reason
from tonttu.agent.moves import Move
from tonttu.agent.rule_check import RuleCheck
from tonttu.agent.rule_decider import Rules
from tonttu.agent.rule_facts import Vocabulary
from tonttu.agent.sensors import Recently, Schedule

__all__ = [
    "Action",
    "Agent",
    "Cause",
    "Check",
    "Command",
    "Context",
    "Decider",
    "Event",
    "Goal",
    "Goals",
    "Guard",
    "Hold",
    "Mode",
    "Move",
    "Reason",
    "Recently",
    "Reflex",
    "RuleCheck",
    "Rules",
    "Schedule",
    "Step",
    "Veto",
    "Vocabulary",
    "goal_request",
    "goal_status",
    "idle_reason",
]
