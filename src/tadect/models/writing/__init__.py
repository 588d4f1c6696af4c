"""What the models that only write reports are made of, and what the training loop asks of them."""
