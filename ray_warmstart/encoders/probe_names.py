"""The numbers in a "probes" description. Stored runs hold them, so their meanings are fixed."""

STATISTICS = (
    "log_rows",
    "log_columns",
    "log_classes",
    "class_balance",
    "log_rarest_class",
    "log_target_scale",
    "target_tails",
    "categorical",
    "discrete",
    "missing",
    "independence",
)
PROBE_NAMES = (
    *STATISTICS,
    "best_probe",
    "linear",
    "additive",
    "neighbours",
    "small_tree",
    "forest",
    "extra_trees",
    "shallow_boosting",
    "deep_boosting",
)
