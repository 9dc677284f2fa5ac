"""The library's face: scikit-learn estimators that check their arguments and delegate."""

from thalweg._estimators.backpropagation import check_gradient
from thalweg._estimators.classifier import Classifier
from thalweg._estimators.regressor import Regressor

__all__ = ["Classifier", "Regressor", "check_gradient"]
