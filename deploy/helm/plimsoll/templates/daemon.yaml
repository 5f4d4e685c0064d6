{{- $tls := not .Values.plainHTTP }}
{{- $pods := eq .Values.provider "kubernetes" }}
{{- $env := dict "SANDBOX_PROVIDER" .Values.provider "PLIMSOLL_MIN_ISOLATION" .Values.minIsolation "PLIMSOLL_CALLERS_FILE" "/etc/plimsoll/callers.yaml" }}
{{- $env = merge $env (dict "PLIMSOLL_POOL_SIZE" (toString .Values.boxes.poolSize) "PLIMSOLL_MAX_BOXES" (toString .Values.boxes.max)) }}
{{- if $tls }}{{ $env = merge $env (dict "PLIMSOLL_TLS_CERT" "/etc/plimsoll/tls.crt" "PLIMSOLL_TLS_KEY" "/etc/plimsoll/tls.key") }}{{ end }}
{{- if .Values.secrets.grants }}{{ $_ := set $env "PLIMSOLL_GRANTS_FILE" "/etc/plimsoll/grants.yaml" }}{{ end -}}
{{- if .Values.secrets.encryptionKey }}{{ $_ := set $env "PLIMSOLL_ENCRYPTION_KEY_FILE" "/etc/plimsoll/encryption.key" }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "plimsoll.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "plimsoll.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "plimsoll.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: {{ $pods }}
      # A service named plimsoll would add variables that look like settings.
      enableServiceLinks: false
      # The daemon drains for 25 seconds, after the pause below.
      terminationGracePeriodSeconds: 40
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "plimsoll.labels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: plimsolld
          image: {{ required "image is required" .Values.image | quote }}
          imagePullPolicy: IfNotPresent
          ports: [{ name: api, containerPort: 8750 }]
          env:
            {{- range $name, $value := merge (deepCopy .Values.env) $env }}
            - { name: {{ quote $name }}, value: {{ quote $value }} }
            {{- end }}
            {{- if $pods }}
            - { name: SANDBOX_KUBERNETES_IMAGE, value: {{ required "boxes.image is required" .Values.boxes.image | quote }} }
            - { name: SANDBOX_KUBERNETES_NAMESPACE, value: {{ include "plimsoll.boxNamespace" . }} }
            - { name: SANDBOX_KUBERNETES_RUNTIME_CLASS, value: {{ quote .Values.boxes.runtimeClass }} }
            - { name: SANDBOX_KUBERNETES_PULL_SECRET, value: {{ quote .Values.boxes.pullSecret }} }
            {{- end }}
            - name: PLIMSOLL_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: {{ required "secrets.database is required" .Values.secrets.database | quote }}, key: url }
          {{- with .Values.secrets.env }}
          envFrom: [{ secretRef: { name: {{ quote . }} } }]
          {{- end }}
          # It listens only after its start-up run. Only readiness asks the database, since a restart would not mend that.
          {{- $scheme := ternary "HTTPS" "HTTP" $tls }}
          {{- $alive := dict "path" "/healthz" "port" "api" "scheme" $scheme | toJson }}
          {{- $ready := dict "path" "/readyz" "port" "api" "scheme" $scheme | toJson }}
          startupProbe: { httpGet: {{ $alive }}, periodSeconds: 1, failureThreshold: 600 }
          readinessProbe: { httpGet: {{ $ready }}, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { httpGet: {{ $alive }}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6 }
          # The load balancer needs a moment to stop sending calls.
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /etc/plimsoll, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret: { name: {{ required "secrets.callers is required" .Values.secrets.callers | quote }} }
              {{- if $tls }}
              - secret: { name: {{ required "secrets.tls is required, unless plainHTTP is set" .Values.secrets.tls | quote }} }
              {{- end }}
              {{- with .Values.secrets.encryptionKey }}
              - secret: { name: {{ quote . }} }
              {{- end }}
              {{- with .Values.secrets.grants }}
              - secret: { name: {{ quote . }} }
              {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "plimsoll.labels" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "plimsoll.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "plimsoll.labels" . | nindent 4 }}
  ports: [{ name: api, port: {{ .Values.service.port }}, targetPort: api }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "plimsoll.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels: {{- include "plimsoll.labels" . | nindent 6 }}
