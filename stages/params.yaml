# The parameters of dvc.yaml. Paths start at this folder.
lnltk: ../.venv/bin/lnltk
seed: 0

# For your own data, give its path as both. The path must hold no single quote.
source: digits
source_file: ../lnltk/sources/digits.py

# Each key is a flag of its command.
ingest:
  val-fraction: 0
corrupt:
  noise: symmetric
  rate: 0.5
train:
  device: auto
