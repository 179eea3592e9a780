"""Third-party programs on real kubelets: left alone they get no CPU finding, and each fault gets its right cause."""
