admissionPolicies:
  enabled: true
commonLabels: {}
