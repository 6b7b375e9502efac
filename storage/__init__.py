"""The records, their SQL and the migrations."""
