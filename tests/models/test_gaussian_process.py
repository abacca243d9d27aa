import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import LinAlgError
from scipy.stats import multivariate_normal, norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.models.kernels import Kernel, Observations
from ray_warmstart.models.surrogate import Prediction

KERNEL = Kernel(np.array([0.3, 1.0, 2.0]), amplitude=1.5, noise=0.1)
PRIOR = Kernel(np.ones(3), amplitude=1.0, noise=0.1)


def reference(X, y, kernel=KERNEL):
    covariance = kernel.amplitude**2 * Matern(kernel.lengths, nu=2.5)
    return GaussianProcessRegressor(covariance, alpha=kernel.noise_variance, optimizer=None).fit(
        X, y
    )


@given(st.integers(0, 1000), st.integers(1, 20), st.integers(0, 4))
def test_it_agrees_with_scikit_learn_and_pending_points_change_only_the_variance(seed, n, pending):
    rng = np.random.default_rng(seed)
    X, y, new = rng.random((n + pending, 3)), rng.normal(size=n), rng.random((7, 3))
    process, cross = GaussianProcess(KERNEL(X, X), KERNEL.noise_variance), KERNEL(new, X)
    assert cross[:, :n] @ process.weights(y) == pytest.approx(reference(X[:n], y).predict(new))
    deviation = reference(X, np.zeros(len(X))).predict(new, return_std=True)[1]
    assert process.variance(KERNEL.amplitude**2, cross) == pytest.approx(deviation**2)
    noisy = KERNEL(X, X) + KERNEL.noise_variance * np.eye(len(X))
    assert process.precision() @ noisy == pytest.approx(np.eye(len(X)), abs=1e-9)
    assert process.log_determinant() == pytest.approx(np.linalg.slogdet(noisy)[1])


def test_with_no_points_it_is_the_prior():
    assert GaussianProcess(np.empty((0, 0)), 0.1).variance(2.0, np.empty((2, 0))).tolist() == [2, 2]


def test_repeated_points_without_noise_are_still_fitted():
    process = GaussianProcess(np.ones((3, 3)), 0)
    assert np.ones(3) @ process.weights(np.full(3, 2.0)) == pytest.approx(2)


@pytest.mark.parametrize("gram", [[[1, 2], [2, 1]], [[1, np.nan], [np.nan, 1]]])
def test_what_is_no_covariance_is_refused(gram):
    with pytest.raises(LinAlgError, match="positive semi-definite"):
        GaussianProcess(np.array(gram, dtype=float), 0.01)


def test_a_fit_that_fails_warns_and_gives_the_prior():
    with pytest.warns(UserWarning, match="default length scales"):
        fitted = PRIOR.fitted([Observations(np.eye(3), np.array([0, np.nan, 1]))])
    assert [*fitted.lengths, fitted.amplitude, fitted.noise] == pytest.approx([1, 1, 1, 1, 0.1])


def normal(mean, variance, levels):
    return Prediction(lambda rows: (np.array([mean]), np.array([variance])), np.array(levels), ())


@pytest.mark.parametrize("mean", [-2.0, 0.0, 1.0, 3.0])
def test_expected_improvement_is_its_integral_for_each_set_of_rivals(mean):
    rivals = np.array([[True, True], [False, True]])
    expected = [norm(mean, 0.7).expect(lambda x, t=t: t - x, ub=t) for t in (0.5, 2)]
    [found] = np.exp(normal(mean, 0.49, [0.5, 2]).log_improvement(None, rivals))
    assert found == pytest.approx(expected)


def test_expected_improvement_does_not_underflow():
    assert np.isfinite(normal(1e9, 1e-12, [0.0]).log_improvement(None, np.array([[True]])))


@pytest.mark.parametrize("trend", [0, 1])
def test_the_fit_finds_a_maximum_of_the_posterior(trend):
    rng, owners = np.random.default_rng(0), np.array([0, 1, 2, 2, 2])
    X = np.column_stack([rng.random((50, 2)), np.eye(3)[rng.integers(3, size=50)]])
    y = np.sin(8 * X[:, 0]) + 4 * (X[:, 1] - 0.5) ** 2 + X[:, 2] - 1 + rng.normal(0, 0.1, 50)
    noisiness, prior = rng.uniform(0.5, 2, 50), Kernel(np.ones(5), 1, 0.2, trend, owners < 2)

    def log_posterior(logs):
        sizes = np.exp(logs[3:]) * [1, 0.2, trend]
        kernel = Kernel(np.exp(logs[owners]), *sizes, prior.ordered)
        assert kernel.diagonal(X) == pytest.approx(kernel(X, X).diagonal())
        gram = kernel(X, X) + np.diag(kernel.noise**2 * noisiness) + 0.3
        offsets = logs / [0.7, 0.7, 0.7, 1, 1, 1]
        return multivariate_normal(cov=gram).logpdf(y) - offsets @ offsets / 2

    fitted = prior.fitted([Observations(X, y, noisiness, known=0.3)], owners, 0.7)
    assert fitted.lengths[0] < fitted.lengths[1]
    logs = np.log([*fitted.lengths[:3], fitted.amplitude, fitted.noise / 0.2, fitted.trend or 1])
    steps = 0.2 * np.vstack([np.eye(6), -np.eye(6)])
    assert log_posterior(logs) > max(log_posterior(logs + step) for step in steps)
