"""NADM's preprocessing: a report's concepts, and which concepts and sentences are abnormal."""
