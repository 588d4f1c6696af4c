"""Readers of users' files: tables, reports, DICOM, NIfTI and ordinary images."""
