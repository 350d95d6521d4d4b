"""Stored models: versions, receipts and the ledger. docs/format.md is the specification."""
