"""Every role, and how libraries and their users spell it.

A pattern must match the whole last part of a key, in snake case. The first that matches wins.
They cover torch, Lightning, Keras, Transformers, PEFT, DeepSpeed, Ray Train, RLlib,
Stable-Baselines3, CleanRL, scikit-learn and the boosters.
"""

from __future__ import annotations

import re

_COUNT = "((n|nb|num|max|max_num|total)_)?"
_RATE = "(lr|learning_?rate|learn_rate)"
_WHICH = (
    "(init|initial|base|peak|max|start|backbone|(en|de)coder|generator|discriminator|g|d|ft|unet"
    "|fine_?tun(e|ing)|actor|critic|policy|value|pi|vf|q|lora|sgd|adamw?)"
)
_WHERE = "(max|hidden|attention|attention_probs|attn|classifier|head|fc|dense|lstm|rnn|embedding)"
_BATCH = "(batch_?size|batch|bs|bsz)"
_DEVICE = "per_(device|gpu|worker|replica)"
_LAYER = r"(_?\d+)?"
_INDEX = "(_?(id|idx|index|no|num|number))?"

GENERAL = {
    # How long a training is
    "epochs": rf"{_COUNT}(train(ing)?_)?epochs?",
    "steps": rf"{_COUNT}(train(ing)?_)?(steps|time_?steps|iters|updates)",
    "rounds": rf"{_COUNT}(iter|iterations?|estimators|trees?|(boost(ing)?_)?rounds?)|nrounds",
    "patience": r"(\w+_)?(early_?stop(ping)?(_?(rounds?|patience))?|stopping_?rounds"
    r"|n_iter_no_change|od_wait)|(es_)?patience",
    # Repeats of one configuration
    "seed": rf"(\w+_)?(seed|random_state){_INDEX}|(repeat|repetition|replicate){_INDEX}",
    "fold": rf"((cv|inner|outer)_?)?fold{_INDEX}|cv_?split{_INDEX}|split_?(id|idx|index)",
    # The optimiser
    "learning_rate": rf"({_WHICH}_)?{_RATE}(_{_WHICH}|_?0|_initial_value)?",
    "optimizer": r"optimi[sz]er|optim|opt",
    "weight_decay": r"weight_?decay(_rate)?|wd",
    "l2": r"l2(_reg|_regularization|_penalty|_lambda)?",
    "l1": r"l1(_reg|_regularization|_penalty|_lambda)?",
    "decoupled_decay": r"decoupled?(_weight_decay|_decay|_wd)?|adam_w_mode",
    "momentum": r"(sgd_)?momentum",
    "nesterov": r"(use_)?nesterov",
    "betas": r"(adamw?_)?betas",
    "beta1": r"(adamw?_)?(beta_?1|b1)",
    "beta2": r"(adamw?_)?(beta_?2|b2)",
    "epsilon": r"(adamw?_)?eps(ilon)?",
    "max_grad_norm": r"max_grad(ient)?_norm|grad(ient)?_clip(ping|_val|_norm)?|clip_grad(_norm)?"
    r"|(global_)?clip_?norm",
    "schedule": rf"({_RATE}_)?(schedule|scheduler|sched)",
    "warmup_ratio": r"(lr_)?warm_?up_(ratio|fraction|frac|proportion|factor|pct)|pct_start",
    "warmup_steps": r"((lr|n|num)_)?warm_?up(_steps|_iters|_updates)?",
    "warmup_epochs": r"((lr|n|num)_)?warm_?up_epochs",
    # The batch
    "batch_size": rf"((train|training|mini)_?)?{_BATCH}",
    "micro_batch_size": rf"({_DEVICE}|(train_)?micro|local|device)_?(train_)?{_BATCH}(_{_DEVICE})?"
    rf"|(train_)?{_BATCH}_{_DEVICE}",
    "global_batch_size": rf"(global|total|effective)_(train_)?{_BATCH}",
    "accumulation": r"(grad(ient)?_)?acc(um|umulation)(_steps|_iter)?|grad(ient)?_acc(_steps)?"
    r"|accumulate_grad_batches|update_freq",
    "devices": r"((n|num)_?)?(devices|gpus?)(_per_node)?|nproc_per_node",
    "nodes": r"(n|num)_?(nodes|machines)",
    "workers": r"world_size|num_processes|(n|num)_(replicas|train(ing)?_workers)"
    r"|(dp|data_parallel)_size",
    # The model
    "hidden_size": rf"((n|num|max)_)?(units|neurons|filters|channels|hidden){_LAYER}|width"
    rf"|(hidden|layer|fc){_LAYER}_(size|dim|units|width|channels)s?{_LAYER}|d_model|n_embd"
    r"|hidden_layer_sizes|(fcnet_)?hiddens|net_arch",
    "dimension": r"(\w+_)?(dim|units|channels|filters|width)|(embed(ding)?|intermediate)_size|d_ff",
    "num_layers": r"(n|num)_(\w+_)?(layers?|blocks)|(hidden_)?layers|blocks|depth",
    "max_depth": r"(max|tree)_depth",
    "leaves": r"(num|max)_(leaves|leaf_nodes)",
    "sequence_length": r"(max_)?(seq|sequence|context)_len(gth)?|block_size|max_len(gth)?",
    "image_size": r"(image|img|crop)_size|imgsz|resolution",
    "activation": rf"(fcnet_|hidden_)?(activation|act)(_fn|_func|_function)?{_LAYER}",
    "batch_norm": r"(use_)?(batch_?norm|bn)",
    "dropout": rf"({_WHERE}_)?(drop_?out|drop){_LAYER}(_rate|_ratio|_prob|_p)?{_LAYER}"
    r"|p_drop(out)?|(resid|embd|attn)_pdrop",
    "label_smoothing": r"label_smoothing(_factor)?",
    # Adapters
    "lora": r"(use_|enable_)?(peft|q?lora)(_enabled?)?|adapter|(fine_?tuning|tuning|peft)_"
    r"(type|method|mode)",
    "rank": r"lora_(r|rank|dim)",
    "lora_alpha": r"lora_alpha",
    "lora_dropout": r"lora_dropout",
    # Reinforcement learning
    "gamma": r"discount(_factor|ing)?",
    "gae_lambda": r"gae_lambda",
    "clip": r"clip_(range|param|coef)",
    "entropy": r"ent(ropy)?_(coeff?|coefficient|cost|weight)",
    "value_weight": r"(vf|value)(_loss)?_coeff?",
    "passes": r"(update|ppo)_epochs|num_sgd_iter",
    "rollout": r"rollout_(length|fragment_length)",
    "environments": r"(n|num)_envs",
    "buffer_size": r"(replay_)?buffer_(size|capacity)|replay_(memory_)?(size|capacity)",
    "learning_starts": r"learning_starts|num_steps_sampled_before_learning_starts",
    "target_interval": r"target_(network_)?(update_)?(interval|freq|frequency|period)",
    "train_freq": r"train_freq(uency)?",
    "exploration_fraction": r"exploration_fraction",
    # No bearing on results
    "identifier": r"(run|trial|exp|experiment|job|arm|sweep|study|project)_?(name|id|uuid|tag)"
    rf"|(trial|run){_INDEX}|id|uuid|project|tags|notes|comment|description|timestamp",
    "bookkeeping": r"(out(put)?|log(ging|s)?|save|results?|cache|work|storage|tensorboard)_?"
    r"(dir|folder|path|file)|(checkpoint|ckpt|default_root)_dir|(wandb|mlflow|comet|neptune)(_\w+)?"
    r"|(log|logging|print|save)_(steps|interval|every(_n_steps)?|freq|level|strategy)|report_to"
    r"|verbose|verbosity|silent|disable_tqdm|(enable_)?progress_bar|n_jobs|nthread|num_threads",
}

_REINFORCEMENT = {"gamma": "gamma", "environments": "num_env_runners|num_(rollout_)?workers"}
_REPLAY = _REINFORCEMENT | {
    "batch_size": rf"(train_|buffer_){_BATCH}(_per_learner)?",
    "buffer_size": "capacity|memory_(size|capacity)",
    "target_network": "use_target_network",
    "prioritized": "prioritized(_replay)?|buffer_prio_sampling",
    "tau": "tau|polyak",
    "gradient_steps": "gradient_steps",
    "lookahead": "n_steps?",
}
CONTEXTS = {
    "lora": {"rank": "r|rank", "lora_alpha": "alpha"},
    "ppo": _REINFORCEMENT
    | {
        "batch_size": rf"sgd_mini{_BATCH}",
        "rollout": "(n|num)_steps",
        "train_batch": "train_batch_size(_per_learner)?",
        "passes": "((n|num)_)?epochs",
        "clip": "clip(_eps|_epsilon|_ratio)?",
        "value_clip": "clip_range_vf|vf_clip_eps",
        "gae_lambda": "lambda|lam",
        "normalize_advantage": "normalize_advantages?|norm_adv",
    },
    "dqn": _REPLAY
    | {
        "initial_epsilon": "(exploration_)?initial_eps(ilon)?|eps(ilon)?_start|start_e",
        "final_epsilon": "(exploration_)?(final|target|min)_eps(ilon)?|eps(ilon)?(_end|_min)?"
        "|end_e",
    },
    "sac": _REPLAY | {"entropy": "(initial_)?alpha"},
    "ray_train": {"workers": "num_workers"},
    "table": {
        "counter": "((global|current|train(ing)?|boost(ing)?)_)?(epoch|step|iter|iteration|round)"
        + _INDEX,
        "seed": "rep",
        "fold": "folds_done|split",
        "identifier": r"number|name|tid|(best_)?(checkpoint|ckpt)|\w+_(path|dir)",
    },
}
"""Spellings that have a role only in one kind of training, or as a column in a table of results.

There they come before `GENERAL`.
"""

ALGORITHMS = ("ppo", "dqn", "sac")
"""The contexts of reinforcement learning, of which a space has at most one."""
SIGNS = {
    "lora": "q?lora|peft",
    "ppo": "ppo|gae|clip_(range|param|coef)|vf|num_sgd_iter|n_steps(?=.*gamma)|gamma(?=.*n_steps)",
    "dqn": "dqn|exploration|target_(network|update)",
    "sac": "sac|learning_starts|replay",
    "ray_train": "train_loop_config|scaling_config|per_worker",
}
"""Words among a space's keys that show each context, where no task names it."""

FOREIGN_GROUP = re.compile(
    r"(eval|evaluation|val|valid|validation|test|ema|bn|(batch|layer)_?norm|distributed|dist|ddp)"
    r"(_|$)"
)
"""In such a group, `batch_size`, `momentum` and `rank` are not those of the training."""
LIMITED_GROUPS = {
    "patience": "schedul[a-z]*|plateau|lr",
    "final_epsilon": "optimi[sz]er|optim|adam",
    "identifier": "(model|net|agent|encoder|optim[a-z]*|schedul[a-z]*)(?!_path|_dir)|data|dataset"
    "|task|env|pretrained|backbone",
    "workers": "(data_?)?loader|data|datamodule|train_loop_config/num_workers",
    **dict.fromkeys(["gamma", "steps", "epochs"], "schedul[a-z]*|warm_?up"),
}
"""For a role, the words of a key or its groups that rule it out."""
FLATTENED_GROUP = re.compile(
    r"^((optimi[sz]er|optim|opt|model|net|network|train|trainer|training|data|hp|agent|ppo|dqn|sac"
    r"|clf|xgb|xgboost|lgb|lgbm|lightgbm|catboost|rf|gb|gbm|mlp|nn|cnn|lstm|en?coder|decoder)_)+"
)
"""What is left of a group in a flattened key, such as `optimizer_lr`."""

LENGTHS = ("epochs", "steps", "rounds")
REPEATS = ("seed", "fold")
WARM_UPS = ("warmup_ratio", "warmup_steps", "warmup_epochs")
NO_BEARING = ("identifier", "bookkeeping")

_BATCHES = ("batch_size", "micro_batch_size", "global_batch_size")
_SIZES = ("hidden_size", "dimension", "num_layers", "max_depth")
TIME = {
    **dict.fromkeys(LENGTHS, 1.0),
    **dict.fromkeys(_BATCHES, -0.3),
    **dict.fromkeys(_SIZES, 0.8),
    **{"leaves": 0.5, "sequence_length": 1.0, "image_size": 2.0, "passes": 0.5},
}
"""A trial's time is first guessed to grow as each of these to its power."""
MEMORY = {
    **dict.fromkeys((*_BATCHES[:2], *_SIZES, "sequence_length"), 1.0),
    **{"image_size": 2.0, "leaves": 0.5, "buffer_size": 0.5},
}
"""The same for its memory, most of which holds a batch's activations."""

WORDS = {
    "optimizer": {
        "lion": "lion",
        "muon": "muon",
        "prodigy": "prodigy|d_?adapt",
        "lars": "lar[sc]",
        "adadelta": "adadelta",
        "adagrad": "adagrad",
        "adafactor": "adafactor",
        "lamb": "lamb(?!da)",
        "rmsprop": "rms_?prop",
        "adamw": "adam_?w",
        "adam": "adam|adabelief|amsgrad",
        "sgd": "sgd|momentum|nesterov",
    },
    "schedule": {
        "constant": "^(const|none|fixed|false|off)",
        "decaying": "cos|linear|poly|exp|step|plateau|cycl|sqrt|decay|wsd|true",
    },
    "activation": {"saturating": "tanh|sigmoid|logistic", "rectifying": "elu|silu|swish|mish"},
    "lora": {"off": "^(full|none|false|off|freeze|0)", "on": "[ld]ora|peft|true|1"},
}
"""For roles whose values are words, a pattern for each meaning. The first that is found wins."""


def snake_case(text: str) -> str:
    """In lower case, with underscores between the words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]+", "_", text).lower()


def whole_words(pattern: str) -> re.Pattern[str]:
    """Finds `pattern` in snake case, but never as a part of a longer word."""
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")
