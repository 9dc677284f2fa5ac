"""Learning from unlabelled rows: a teacher labels them, and the usual network learns from its labels."""
