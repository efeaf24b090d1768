- id: bilge-lint
  name: bilge lint
  description: Finds Kubernetes specs that will leak.
  entry: bilge lint --allow-empty
  language: node
  files: \.(ya?ml|json)$
  # One process, so that one baseline is matched against all the files.
  require_serial: true
- id: bilge-lint-fix
  name: bilge lint --fix
  description: Finds Kubernetes specs that will leak, and mends those that have one right answer.
  entry: bilge lint --allow-empty --fix --yes
  language: node
  files: \.(ya?ml|json)$
  require_serial: true
