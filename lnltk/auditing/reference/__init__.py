"""Judging a new batch against an earlier audit, which is called the reference.

`loaded` reads the reference, and changes nothing in it. `reading` reads the batch as the reference
was read. `joining` puts both in one dataset, and `judging` gives the batch's posterior from that.
"""
