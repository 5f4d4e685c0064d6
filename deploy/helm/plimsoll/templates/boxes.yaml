{{- if eq .Values.provider "kubernetes" }}
{{- $namespace := include "plimsoll.boxNamespace" . }}
{{- $daemon := dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace | toJson }}
{{- if .Values.boxes.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
    # So the right to make pods here gives no privileged one, and no path of a node's.
    pod-security.kubernetes.io/enforce: baseline
---
{{- end }}
# A second wall. The first is the supervisor's filter, which lets guest code open only Unix sockets.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: {{ .Release.Name | quote }}, namespace: {{ $namespace }} }
spec:
  podSelector:
    matchExpressions: [{ key: plimsoll/box, operator: Exists }]
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: {{ .Release.Name | quote }}, namespace: {{ $namespace }} }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, patch, delete] }
  - { apiGroups: [""], resources: [pods/exec], verbs: [create, get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ .Release.Name | quote }}, namespace: {{ $namespace }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }} }
subjects: [{{ $daemon }}]
{{- with .Values.boxes.runtimeClass }}
{{- $name := printf "plimsoll:%s:%s" $.Release.Namespace $.Release.Name | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ $name }} }
rules:
  - { apiGroups: [node.k8s.io], resources: [runtimeclasses], resourceNames: [{{ quote . }}], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ $name }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects: [{{ $daemon }}]
{{- end }}
{{- end }}
