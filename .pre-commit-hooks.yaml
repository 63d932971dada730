- id: vtrace-check
  name: vtrace check
  description: Finds mistakes in the vLLM launches of manifests, Compose files and scripts.
  entry: vtrace check --skip-others --offline
  language: python
  types_or: [yaml, shell]
