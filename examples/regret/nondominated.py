"""How many policies are best for some reward, and how few of them are nearly enough."""

from tonttu import regret

problem = regret.samples.random_problem(10, 3, features=3, rng=0)
every = regret.Nondominated(problem)
print(f"{len(every)} of the {3**10:,} policies are best for some weights.")
print(f"Minimax regret is {regret.solve(problem).max_regret:.3f}.")
for size in 2, 5, 10, 20, 50:
    some = regret.Nondominated(problem, size=size)
    solution = regret.solve(problem, method=some)
    print(
        f"With {len(some):2} policies the error is {some.error:6.3f}, "
        f"and regret lies from {solution.lower:.3f} to {solution.max_regret:.3f}."
    )
