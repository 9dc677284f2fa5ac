"""The estimators' methods that show what was learned."""


class Insight:
    pass
