"""Warm-start PPO, DQN or SAC from Stable-Baselines3. It needs `stable-baselines3`."""

import stable_baselines3
from ray import tune
from stable_baselines3.common.evaluation import evaluate_policy

from ray_warmstart import Task, WarmStartSearch, search_space

ENVIRONMENTS = {"ppo": "CartPole-v1", "dqn": "CartPole-v1", "sac": "Pendulum-v1"}


def agent(model, **config):
    return getattr(stable_baselines3, model.upper())("MlpPolicy", ENVIRONMENTS[model], **config)


def train(config, model, steps):
    trained = agent(model, seed=0, **config).learn(steps)
    return {"reward": evaluate_policy(trained, trained.get_env(), n_eval_episodes=3)[0]}


def main(model="ppo", trials=5, steps=10_000):
    task = Task.from_network(agent(model).policy, model=model, examples=steps)
    tune_config = tune.TuneConfig(
        search_alg=WarmStartSearch(task=task, seed=0),
        metric="reward",
        mode="max",
        num_samples=trials,
        reuse_actors=True,
    )
    trainable = tune.with_parameters(train, model=model, steps=steps)
    results = tune.Tuner(trainable, param_space=search_space(model), tune_config=tune_config).fit()
    best = results.get_best_result()
    print(f"Reward {best.metrics['reward']:.0f} with {best.config}")
    return best


if __name__ == "__main__":
    main()
