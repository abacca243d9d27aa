"""Warm-start RLlib's PPO. It needs `ray[rllib]` and torch."""

from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig

from ray_warmstart import Task, WarmStartSearch

BATCH = 1000


def main(trials=4, iterations=10):
    config = (
        PPOConfig()
        .environment("CartPole-v1")
        .env_runners(num_env_runners=0)
        .training(
            lr=tune.loguniform(1e-6, 1e-1),
            lambda_=tune.uniform(0.8, 1),
            minibatch_size=tune.choice([64, 128, 256]),
            num_epochs=tune.randint(2, 20),
            train_batch_size_per_learner=BATCH,
        )
    )
    task = Task.from_network(135_000, model="ppo", examples=BATCH * iterations)
    results = tune.Tuner(
        "PPO",
        param_space=config,
        tune_config=tune.TuneConfig(
            search_alg=WarmStartSearch(task=task, seed=0),
            metric="env_runners/episode_return_mean",
            mode="max",
            num_samples=trials,
        ),
        run_config=tune.RunConfig(stop={"training_iteration": iterations}),
    ).fit()
    best = results.get_best_result()
    print(f"Return {best.metrics['env_runners']['episode_return_mean']:.0f} at {best.config['lr']}")
    return best


if __name__ == "__main__":
    main()
