"""Should this payment settle? Cases, prompts and scoring of the settlement benchmark."""

from irrevocable.settlement.cases import Case, View

__all__ = ["Case", "View"]
