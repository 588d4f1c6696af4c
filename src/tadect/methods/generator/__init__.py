"""NADM and the trained baselines, which generate reports and have no classification head."""
