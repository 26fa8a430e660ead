"""Decide invoices on real transactions, and turn those transactions into cases for any agent."""
