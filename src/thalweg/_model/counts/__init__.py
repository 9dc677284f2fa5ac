"""How often each feature went with each label, which is all that a model keeps of its rows."""
