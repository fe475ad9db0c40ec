"""Four small questions on which intuition and Bayes' rule can part ways."""

from tonttu.belief import DiscreteFilter

door = DiscreteFilter(
    {"open": 0.5, "shut": 0.5},
    transitions={"close": {"open": {"open": 0.1, "shut": 0.9}, "shut": {"shut": 1}}},
)
door.weigh({"open": 0.6, "shut": 0.3})
print(f"After one reading, the door is open with probability {door.belief['open']:.4f}")
door.weigh({"open": 0.5, "shut": 0.6})
print(f"After a second, {door.belief['open']:.4f}")
door.predict("close")
print(f"After a try at closing it, it is shut with probability {door.belief['shut']:.4f}")

patient = DiscreteFilter(
    {"ill": 0.008, "well": 0.992},
    observations={"ill": {"+": 0.98, "-": 0.02}, "well": {"+": 0.03, "-": 0.97}},
)
patient.update("+")
print(f"A positive test means the rare illness with probability {patient.belief['ill']:.4f}")

robot, readings = DiscreteFilter({"first": 0.99, "second": 0.01}), 0
while robot.belief["first"] > 0.5:
    robot.weigh({"first": 0.07, "second": 0.09})
    readings += 1
print(f"A weak reading overturns a strong belief after {readings} repeats")

suspect = DiscreteFilter({"guilty": 1 / 800_000, "innocent": 1 - 1 / 800_000})
suspect.weigh({"guilty": 1, "innocent": 0.01})
odds = round(1 / suspect.belief["guilty"], -2)
print(f"A blood type that 1% share makes guilt about 1 in {odds:,.0f}, not 99%")
