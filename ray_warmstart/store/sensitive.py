"""Telling the names and values of settings from those of a user's data and accounts."""

from __future__ import annotations

import re

from ray_warmstart.space.spelling import reads_as_number

LONGEST_NUMBER = 12
"""Longer digits in text are more likely an account's than a parameter's."""

_SETTING_WORDS = frozenset(
    """
    act activation adagrad adam adamw algo algorithm all alpha arch architecture attention auto
    backbone bagging balanced batch beta betas bias bin bins block blocks boost booster boosting
    bootstrap bs bylevel bynode bytree c channels child classifier clf clip coef colsample
    components config constant conv cosine criterion decay degree depth dim dropout early elu
    embedding encoder entropy epoch epochs eps epsilon estimator estimators eta factor false family
    filters fn fold folds fraction freq gamma gelu gini grad head heads hidden init iter iterations
    jobs k kernel kind kwargs l lambda layer layers leaf learner learning leaves linear log loss lr
    max mean median method metric min mode model momentum n name neighbors nesterov net network no
    none norm normalization num objective opt optim optimiser optimizer p param params passthrough
    patience penalty policy poly pool pooling random rank rate ratio rbf reg regressor relu rmsprop
    round rounds samples scale scaler sched schedule scheduler seed sgd sigmoid silu size sizes
    smoothing solver split sqrt state step steps stopping strategy stride subsample tanh tau
    temperature threads tol train training tree trees true type uniform units variant warmup wd
    weight width workers yes
    """.split()  # noqa: SIM905
)
_PASSWORD = re.compile(r"passw|passphrase|secret|credential|(^|_)(pw|pwd|pin|ssn)$")
_ACCOUNT = re.compile(
    r"apikey|(^|_)(key|pass|token|auth|authorization|bearer|cookie|dsn|login|user|username|email"
    r"|account|host|url|uri|jwt)(_id|_name)?$"
)
_DATA = re.compile(
    r"(^|_)(classes|features?|feats?|columns?|cols?|labels?|targets?|categor(y|ies)|fields?"
    r"|variables?|covariates?|constraints?|cst|vocab(ulary)?|by|(pos|positive|target)_class"
    r"|groupby|on|colnames?|outcomes?|response|predictors?|attributes?|sample_weight"
    r"|class(?=_)|sampling_strategy|headers|env)"
    r"(_(weights?|names?|types?|map|mapping|costs?|priors?|list|set|subset|vars|to_[a-z]+))?$"
    r"|^(weights|drop|exclude|include|stratify)$"
)
_WORD = re.compile(r"[\w.+-]{0,40}|#[A-Z/0]{3,6}[!?]?|\{\}")
_HUB_MODEL = re.compile(r"[\w-]{1,30}/[\w.-]{1,50}")
_TOKEN = re.compile(
    r"^(sk|pk|hf|gh[a-z]|glpat|xox[a-z])[-_]|^A[KS]IA|[0-9a-f]{12}|\d{7}"
    r"|(?=[a-zA-Z]*\d)[a-zA-Z\d]{16}|\.[a-z]{2}"
)


def is_setting(text: str) -> bool:
    """Whether all its words are common in hyperparameters, as those of `max_depth` are."""
    return _SETTING_WORDS.issuperset(re.findall(r"[^\W\d_]+", _words(text)))


def names_password(key: str) -> bool:
    """Whether even a number under this key is a secret."""
    return _PASSWORD.search(_words(key)) is not None


def names_account(key: str) -> bool:
    """Whether a value under this key may open or identify an account."""
    return names_password(key) or _ACCOUNT.search(_words(key)) is not None


def names_data(key: str) -> bool:
    """Whether the text or the keys under this key are likely column names or class labels."""
    return _DATA.search(_words(key)) is not None


def is_word(text: str, key: str) -> bool:
    """Whether text is like an option's name, and unlike a path, address, token or sentence."""
    text = text.strip()
    if reads_as_number(text):
        return len(text) <= LONGEST_NUMBER
    is_model = "model" in key.lower() and _HUB_MODEL.fullmatch(text)
    return bool(is_model or _WORD.fullmatch(text)) and not _TOKEN.search(text)


def _words(key: str) -> str:
    """In lower case, with underscores between the words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", key).lower()
