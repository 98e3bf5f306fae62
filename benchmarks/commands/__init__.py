"""The time of every command as a whole process, and of audits beside what a user would write.

    python -m benchmarks.commands every [--earlier CHECKOUT]
    python -m benchmarks.commands peers news.csv photos features.npz

`every` makes up a small and a large input, and runs each command through the shell and through
Python. `peers` takes tables of `text` and `label`, folders of photos, and arrays of features.
"""
