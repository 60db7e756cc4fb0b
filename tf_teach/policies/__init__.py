"""The Policy interface, and what serves every policy: evaluation and export."""
