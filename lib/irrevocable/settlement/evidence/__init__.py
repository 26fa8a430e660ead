"""The evidence suite: generated cases of invoices, policies, webhooks, ledgers and what providers say."""
