"""Should this payment settle? Cases, prompts and scoring of the settlement benchmark."""
