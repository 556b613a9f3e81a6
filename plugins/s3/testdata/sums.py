"""Reads values that are too large to hand back."""

import hashlib

import readers


def sums(files, s3):
    """Returns the SHA-256 of each row's second column, which is bytes."""
    return [hashlib.sha256(bytes.fromhex(row[1])).hexdigest() for row in readers.arrow_rows(files, s3)]
