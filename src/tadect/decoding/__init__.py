"""Writing reports from a decoder's memory."""
