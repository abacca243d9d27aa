def GoalOptimizer(goal, plain):  # type: ignore
    return plain
