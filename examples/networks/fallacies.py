"""Two questions on which intuition forgets the prior."""

from tonttu.networks import BeliefNetwork, Variable

YES_NO = ["yes", "no"]


def given_a_positive(prior, if_so, if_not):
    cause = Variable("cause", YES_NO, [prior, 1 - prior])
    sign = Variable("positive", YES_NO, [[if_so, 1 - if_so], [if_not, 1 - if_not]], ["cause"])
    return BeliefNetwork([cause, sign]).marginal("cause", {"positive": "yes"})["yes"]


ill = given_a_positive(prior=0.008, if_so=0.98, if_not=0.03)
print(f"A positive test makes the illness {ill:.4f} likely, not 0.98.")

guilty = given_a_positive(prior=1 / 800_000, if_so=1, if_not=0.01)
print(f"A matching blood type makes guilt 1 in {1 / guilty:,.0f}, not 99%.")
