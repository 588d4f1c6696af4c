"""The `Generator` interface, and the layers that NADM and the baselines share."""
