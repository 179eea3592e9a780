apiVersion: v2
name: nodecpu
description: Measures every node's CPU, publishes it as labels, and flags pods that are slow because of their node.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [cpu, node-labels, pmu, performance]
