"""What the name of a user's metric says about it."""

from __future__ import annotations

import re
from typing import Literal

from ray_warmstart.roles.keys import role_of
from ray_warmstart.roles.spellings import snake_case, whole_words


def _words(*patterns: str) -> re.Pattern[str]:
    return whole_words(rf"(?:train|val|test)?(?:{'|'.join(patterns)})")


_REGRESSION = _words(
    r"r?msl?e|l[12]|mae|[sw]?mape|medae|rmspe|mphe|r_?2|r_?squared|explained_variance",
    r"(squared?|absolute|abs|percentage|max)_(log_)?error",
    r"huber|pinball|quantile|poisson|tweedie|gamma_deviance|gamma_nloglik",
)
_PROBABILITY = _words(r"m?log_?loss|cross_?entropy|xentropy|bce|brier|calibration|ece")
_RANKING = re.compile(r"auc(roc|pr|score)?(?![a-z])|auroc|auprc|average_precision|gini|mean_ap")
_LABELS = _words(
    r"b?acc|accuracy|f_?1|f_?beta|f_?score|f_?measure|mcc|matthews|kappa|jaccard|top_?[1-9k]",
    r"precision|recall|sensitivity|specificity|misclass[a-z]*|zero_one|hamming",
    r"merror|(binary|multi|class|classification)_error|error_rate",
)
_ERROR = _words("error|err")
"""The share of wrong labels to XGBoost and to most people, but some regressions report one too."""
_QUALITY = _words(
    r"loss|score|perplexity|ppl|reward|return|ssim|psnr|lpips|fid|bleu|rouge[a-z]*|wer|cer|m?iou",
    r"dice|map|ndcg|mrr",
)
_COST = _words(
    r"latency|(run|wall)?time|duration|seconds|secs|ms|throughput|speed|fps|energy|g?flops|macs",
    r"memory|mem|ram|size|bytes|mb|gb|params|parameters",
)
_DURATION = _words("latency|(run|wall)?time|duration|seconds|secs|throughput|grad_norm")
_SETTING = _words(
    r"weights?|coeff?|lambda|alpha|scale|scaling|factor|ratio|reg|penalty|clip|delta|margin",
    r"fn|func|function|type|name|mode|method|threshold|limit|budget|use|mixed|max_time|top_?k$|^quantile$",
)
_FILLER = re.compile(
    r"val|valid|validation|eval|test|dev|holdout|cv|mean|avg|best|final|metrics?|summary|user|attrs"
    r"|values?|score|objective|target|result"
)
"""Words of a metric's name that do not say what it measures."""
_SYNONYMS = {"acc": "accuracy", "err": "error", "rocauc": "auc", "auroc": "auc"}


def recorded_metric(name: str | None) -> str | None:
    """The built-in metric that a user's name suggests; None for log-loss or RMSE."""
    words = snake_case(name or "")
    if _RANKING.search(words):
        return "auc"
    if _REGRESSION.search(words) or _PROBABILITY.search(words):
        return None
    return "accuracy" if _LABELS.search(words) or _ERROR.search(words) else None


def implied_kind(name: str | None) -> Literal["classification", "regression"] | None:
    """The kind of task that a metric is for, or None if it suits both."""
    words = snake_case(name or "")
    is_classification = any(p.search(words) for p in (_PROBABILITY, _RANKING, _LABELS))
    if is_classification == bool(_REGRESSION.search(words)):
        return None
    return "classification" if is_classification else "regression"


def is_quality(name: str | None) -> bool:
    """Whether it has a word for how good a model is, such as "loss", "MAPE" or "reward"."""
    patterns = (_QUALITY, _REGRESSION, _PROBABILITY, _RANKING, _LABELS, _ERROR)
    return any(pattern.search(snake_case(name or "")) for pattern in patterns)


def is_cost(name: str | None) -> bool:
    """Whether it is something that a model uses up. "delivery_time_mae" and "ms_ssim" are not."""
    return bool(_COST.search(snake_case(name or ""))) and not is_quality(name)


def is_metric(name: str) -> bool:
    """Whether a column holds a result, as "val_loss" and "train_time" do, but not "loss_weight"."""
    words = snake_case(name)
    is_measured = is_quality(words) or _DURATION.search(words)
    return bool(is_measured) and not (_SETTING.search(words) or role_of(words))


def measure_of(name: str | None) -> str:
    """What it measures: the same for "val_acc" and "Accuracy", and nothing for "value"."""
    words = re.findall(r"[^\W_]+", snake_case(name or ""))
    measure = "".join(_SYNONYMS.get(word, word) for word in words if not _FILLER.fullmatch(word))
    return "" if measure.isdigit() else _SYNONYMS.get(measure, measure)
