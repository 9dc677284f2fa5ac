"""Weighing a table's texts against its other columns.

Words are learned fast and are easily memorised, while numbers need many slow epochs, so no one recipe suits
both. Whichever explains more of the target leads, and the other's inputs are scaled by what they explain.
"""

from dataclasses import dataclass, replace

import numpy as np

from thalweg._features.interface import FitContext

_LEAD = 3.0  # how many times the other columns' evidence the texts need, since a table loses more by yielding
_TEXT_SCALE, _COLUMN_SCALE = 1.5, 3.0  # times the root of the evidence
_TERMS_IN_A_TABLE = 500, 10_000  # a text that does not lead keeps a term for each row, within these


@dataclass(frozen=True)
class Balance:
    text_leads: bool
    scales: list[float]  # for each column

    @classmethod
    def of(cls, evidence: list[float], texts: list[bool], rows: int) -> "Balance":
        """`evidence` is the share of the target's variance that each column explains beyond chance."""
        shares, is_text = np.array(evidence), np.array(texts)
        text_leads = bool(shares[is_text].sum() > _LEAD * shares[~is_text].sum())
        earned = (_COLUMN_SCALE if text_leads else _TEXT_SCALE) * np.sqrt(shares)
        # The fewer the rows, the more a column may know without showing it.
        scales = np.clip(earned, min(max(5 / rows**0.5, 0.03), 1), 1).round(3)
        return cls(text_leads, np.where(is_text == text_leads, 1.0, scales).tolist())

    def for_column(self, context: FitContext, column: int) -> FitContext:
        in_a_table = int(np.clip(context.rows.sum(), *_TERMS_IN_A_TABLE))
        most = context.most_terms if self.text_leads else min(context.most_terms, in_a_table)
        return replace(context, scale=self.scales[column], most_terms=most)
