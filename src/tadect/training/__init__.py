"""The training loop that all models share, with checkpointing and distributed training."""
