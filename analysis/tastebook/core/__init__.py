"""The data model, findings, errors and column names that every layer shares."""
