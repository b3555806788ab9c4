{{- if not .Values.app.entraObjectId }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Values.app.serviceAccount | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "joinery.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ printf "%s-token" .Values.app.serviceAccount | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "joinery.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ .Values.app.serviceAccount | quote }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-app
  labels: {{- include "joinery.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  # To see whether a pod would leave its Service if it were released for a surge.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # To notice another autoscaler's leader.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims, nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.azure.com]
    resources: [azurenodeclasses, aksnodeclasses]
    verbs: [get, list, watch]
  # Buffers and requests, and what gives their pods a shape.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers, provisioningrequests]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, replicasets]
    verbs: [get]
  # The public keys that the relay's token is checked against.
  - nonResourceURLs: [/openid/v1/jwks]
    verbs: [get]
  {{- if include "joinery.manages" . }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch, delete]
  # To show a draining node as full, since some pods tolerate every taint.
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # An admission policy narrows patches to Joinery's own toleration and deletion cost, and to releasing a pod for a surge.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [create, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodepools/status, nodeclaims/status, nodeoverlays/status]
    verbs: [patch]
  - apiGroups: [karpenter.azure.com]
    resources: [azurenodeclasses, azurenodeclasses/status, aksnodeclasses, aksnodeclasses/status]
    verbs: [patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status, provisioningrequests/status]
    verbs: [patch]
  # Some clusters ask this of whoever sets an owner reference that blocks deletion.
  - apiGroups: [karpenter.sh]
    resources: [nodepools/finalizers, nodeclaims/finalizers]
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}-app
  labels: {{- include "joinery.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-app }
subjects:
  - {{ include "joinery.appSubject" . }}
