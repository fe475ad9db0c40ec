"""An event-driven agent: deciders side by side, arbitration by priority, a guard, and reasons."""

from tonttu.agent.actions import Action
from tonttu.agent.deciders import Hold, Reflex
from tonttu.agent.guard import Check, Guard
from tonttu.agent.loop import Agent, Context, Decider
from tonttu.agent.messages import Cause, Command, Event, Mode, Reason, Step, Veto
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
    "Guard",
    "Hold",
    "Mode",
    "Reason",
    "Recently",
    "Reflex",
    "RuleCheck",
    "Rules",
    "Schedule",
    "Step",
    "Veto",
    "Vocabulary",
]
