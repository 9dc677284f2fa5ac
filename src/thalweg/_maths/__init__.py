"""The equations of gradient descent on plain arrays."""
