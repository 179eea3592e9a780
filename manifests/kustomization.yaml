# Written by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crds/nodecpuprofiles.yaml
- crds/processingtimemonitors.yaml
- install.yaml
