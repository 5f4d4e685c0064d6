{{- define "plimsoll.labels" -}}
app.kubernetes.io/name: plimsoll
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "plimsoll.boxNamespace" -}}
{{- $namespace := .Values.boxes.namespace | default (printf "%s-boxes" .Release.Name) -}}
{{- if eq $namespace .Release.Namespace }}{{ fail "boxes.namespace must not be the release's: whoever makes pods there can read its secrets" }}{{ end -}}
{{ $namespace | quote }}
{{- end }}
