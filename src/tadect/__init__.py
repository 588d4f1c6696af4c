"""Reference implementation of TA-DECT. The public interface is the workflow and the command."""

import os

# Set before any Hugging Face library loads: a job that holds patient data reports nothing.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
