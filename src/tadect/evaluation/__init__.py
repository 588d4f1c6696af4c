"""Predictions and their scores. Only `inference`, `predict` and `evidence` import torch."""
