{{- if include "joinery.manages" . }}
# RBAC cannot tell one field of a pod from another, so this narrows the app's right to patch pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-pod-patches
  labels: {{- include "joinery.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE] }
  matchConditions:
    - name: is-joinery
      expression: {{ printf "request.userInfo.username == %q" (include "joinery.appUser" .) | quote }}
  variables:
    - { name: cost, expression: "'controller.kubernetes.io/pod-deletion-cost'" }
    - { name: marker, expression: "'joinery.dev/deletion-cost'" }
    - { name: before, expression: "oldObject.metadata.?annotations.orValue({})" }
    - { name: after, expression: "object.metadata.?annotations.orValue({})" }
    - { name: tolerated, expression: "oldObject.spec.?tolerations.orValue([])" }
    - { name: tolerations, expression: "object.spec.?tolerations.orValue([])" }
    - { name: hashes, expression: "['pod-template-hash', 'joinery.dev/released-from']" }
    - { name: labelled, expression: "oldObject.metadata.?labels.orValue({})" }
    - { name: labels, expression: "object.metadata.?labels.orValue({})" }
    - { name: owned, expression: "oldObject.metadata.?ownerReferences.orValue([])" }
    - { name: owners, expression: "object.metadata.?ownerReferences.orValue([])" }
  validations:
    - message: Joinery may only change a pod's tolerations and deletion cost, or release it from its ReplicaSet.
      reason: Forbidden
      expression: >-
        {{ include "joinery.sameBut" (list "object.spec" "oldObject.spec" "['tolerations']") }} &&
        {{ include "joinery.sameBut" (list "object.metadata" "oldObject.metadata" "['annotations', 'labels', 'ownerReferences', 'generation', 'managedFields']") }} &&
        {{ include "joinery.sameBut" (list "variables.after" "variables.before" "[variables.cost, variables.marker]") }}
    - message: Joinery may only move a pod's template hash to its own label, and back.
      reason: Forbidden
      expression: >-
        variables.labels == variables.labelled ||
        ({{ include "joinery.sameBut" (list "variables.labels" "variables.labelled" "variables.hashes") }} &&
        variables.labels[?variables.hashes[0]] == variables.labelled[?variables.hashes[1]] &&
        variables.labels[?variables.hashes[1]] == variables.labelled[?variables.hashes[0]])
    - message: Joinery may only change whether a pod's ReplicaSet controls it, and only with its template hash.
      reason: Forbidden
      expression: >-
        variables.owners == variables.owned ||
        (variables.labels != variables.labelled && size(variables.owners) == size(variables.owned) &&
        variables.owned.all(old, old in variables.owners || (old.kind == 'ReplicaSet' &&
        variables.owners.exists(now, now.?controller.orValue(false) == (variables.hashes[0] in variables.labels) &&
        {{ include "joinery.sameBut" (list "now" "old" "['controller']") }}))))
    - message: Joinery may only add a toleration of its own taint.
      reason: Forbidden
      expression: >-
        variables.tolerated.all(each, each in variables.tolerations) &&
        variables.tolerations.all(each, each in variables.tolerated ||
        (each.?key.orValue('') == 'joinery.dev/nominated' && each.?operator.orValue('') == 'Equal' &&
        each.?effect.orValue('') == 'NoSchedule'))
    - message: Joinery must mark the deletion cost that it writes, and may not touch anyone else's.
      reason: Forbidden
      expression: >-
        [variables.cost, variables.marker].all(key, variables.after[?key] == variables.before[?key]) ||
        (variables.after[?variables.cost] == variables.after[?variables.marker] &&
        (!(variables.cost in variables.before) || variables.before[?variables.cost] == variables.before[?variables.marker]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-pod-patches
  labels: {{- include "joinery.labels" . | nindent 4 }}
spec:
  policyName: {{ .Release.Name }}-pod-patches
  validationActions: [Deny]
{{- end }}
