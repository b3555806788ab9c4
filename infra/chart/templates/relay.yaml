{{- with .Values.relay }}
{{- if .enabled }}
{{- $bundle := $.Files.Get "files/relay.mjs.br" | b64enc | default .bundle }}
{{- if and .replicas (not .image) (not $bundle) }}
{{- fail "The relay needs its code: add --set-file relay.bundle=dist/relay.packed, set relay.image, or use the chart that `joinery chart` writes." }}
{{- end }}
{{- if not .image }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-relay
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "joinery.labels" $ | nindent 4 }}
binaryData:
  relay.mjs.br: {{ $bundle | trim | quote }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-relay
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "joinery.labels" $ | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: joinery
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
  template:
    metadata:
      labels: {{- include "joinery.labels" $ | nindent 8 }}
      annotations:
        checksum/bundle: {{ sha256sum $bundle | quote }}
    spec:
      serviceAccountName: {{ .serviceAccount | quote }}
      priorityClassName: {{ .priorityClassName | quote }}
      imagePullSecrets: {{ toJson .imagePullSecrets }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      affinity: {{ toJson .affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: relay
          image: {{ .image | default .nodeImage | quote }}
          {{- if not .image }}
          workingDir: /unpacked
          command:
            - node
            - --input-type=module
            - --eval
            - |
              import { readFileSync, writeFileSync } from "node:fs";
              import { brotliDecompressSync } from "node:zlib";
              writeFileSync("relay.mjs", brotliDecompressSync(readFileSync("../bundle/relay.mjs.br")));
              await import("./relay.mjs");
          {{- end }}
          env:
            - { name: JOINERY_URL, value: {{ include "joinery.functionsUrl" $ | quote }} }
            - { name: JOINERY_CLUSTER, value: {{ required "Set clusterName to this cluster's name in the registry." $.Values.clusterName | quote }} }
            - { name: JOINERY_TOKEN_FILE, value: /var/run/secrets/joinery/token }
            - { name: JOINERY_HEALTH_PORT, value: "8080" }
            - name: JOINERY_HEALTH_HOST
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
          ports:
            - { name: health, containerPort: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: token, mountPath: /var/run/secrets/joinery, readOnly: true }
            {{- if not .image }}
            - { name: bundle, mountPath: /bundle, readOnly: true }
            - { name: unpacked, mountPath: /unpacked }
            {{- end }}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: { audience: joinery, expirationSeconds: 600, path: token }
        {{- if not .image }}
        - name: bundle
          configMap: { name: {{ $.Release.Name }}-relay }
        - name: unpacked
          emptyDir: { medium: Memory, sizeLimit: 8Mi }
        {{- end }}
{{- end }}
{{- end }}
