"""A person's decisions on rows: the store that owns them, and review.csv as its import and export.

`store` holds the decisions and draws, and `database` keeps it on disk. `matching` makes decisions
follow their rows when the source changes. `export` writes the review file, `review_file` and
`lines` read it, and `importing` merges it into the store. `folder` ties these to an audit's folder.
`steps` is the review page's history, by which its decisions are taken back.
"""
