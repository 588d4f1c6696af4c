"""Image files as [slice, row, column] arrays in [0, 1], with the patient's right on the left."""
