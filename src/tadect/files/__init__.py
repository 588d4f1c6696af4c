"""Readers of the files that users bring: tables, reports, DICOM, NIfTI and pictures."""
