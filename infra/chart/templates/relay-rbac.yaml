apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Values.relay.serviceAccount | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "joinery.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-relay
  labels: {{- include "joinery.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims, nodeoverlays]
    verbs: [list, watch]
  - apiGroups: [karpenter.azure.com]
    resources: [azurenodeclasses, aksnodeclasses]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers, provisioningrequests]
    verbs: [list, watch]
  {{- if include "joinery.manages" . }}
  # To open a new Node if the app dies while holding it. An admission policy allows nothing else.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}-relay
  labels: {{- include "joinery.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-relay }
subjects:
  - { kind: ServiceAccount, name: {{ .Values.relay.serviceAccount | quote }}, namespace: {{ .Release.Namespace | quote }} }
