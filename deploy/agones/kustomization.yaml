apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - budget.yaml
  - fleet.yaml
  - services.yaml
images:
  - name: tickshard
    newName: registry.example.com/tickshard
    newTag: 0.2.0
# Its name gets a hash of the files, so a change to one begins a rolling update. List the world's tables here too.
configMapGenerator:
  - name: tickshard
    files:
      - config.toml
configurations:
  - references.yaml
