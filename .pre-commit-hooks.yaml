- id: releve-check
  name: releve check
  description: Find what will break a rollout or a drain in Kubernetes manifests.
  entry: releve check
  language: python
  files: \.(ya?ml|json)$
  # Rules span files, so the hook reads whole folders: name yours in `args`.
  pass_filenames: false
  args: ["."]
