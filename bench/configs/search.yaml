# A layer that makes every tool searchable.
rules:
  - search: true
