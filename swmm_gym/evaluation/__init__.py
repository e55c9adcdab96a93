"""Judging controllers: baselines, lookahead, indicators and the report."""
