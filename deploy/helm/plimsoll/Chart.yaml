apiVersion: v2
name: plimsoll
description: Runs untrusted code in pods, and says how strong their walls were
version: 0.1.0
kubeVersion: ">=1.30.0-0"
