"""Passes of the classifier, without the decoder, that ask what its answers rest on."""
