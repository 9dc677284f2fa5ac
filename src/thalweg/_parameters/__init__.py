"""The estimators' parameters, each declared once. Nothing here imports NumPy, so that --help is quick."""
