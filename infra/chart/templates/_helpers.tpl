{{- define "joinery.labels" -}}
app.kubernetes.io/name: joinery
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The app's name as the API server sees it. */}}
{{- define "joinery.appUser" -}}
{{- .Values.app.entraObjectId | default (printf "system:serviceaccount:%s:%s" .Release.Namespace .Values.app.serviceAccount) -}}
{{- end }}

{{- define "joinery.appSubject" -}}
{{- if .Values.app.entraObjectId -}}
{ kind: User, apiGroup: rbac.authorization.k8s.io, name: {{ .Values.app.entraObjectId | quote }} }
{{- else -}}
{ kind: ServiceAccount, name: {{ .Values.app.serviceAccount | quote }}, namespace: {{ .Release.Namespace | quote }} }
{{- end -}}
{{- end }}

{{- define "joinery.functionsUrl" -}}
{{- required "Set functionsUrl to the function app's address. `joinery cluster values NAME` prints it." .Values.functionsUrl | trimSuffix "/" -}}
{{- end }}

{{/* Not empty when Joinery may change the cluster. */}}
{{- define "joinery.manages" -}}
{{- if eq .Values.mode "manage" -}}true
{{- else if ne .Values.mode "observe" -}}{{ fail (printf "mode is %q, and must be manage or observe." .Values.mode) }}
{{- end -}}
{{- end }}

{{/* CEL: whether two objects are equal in all but a list of keys. */}}
{{- define "joinery.sameBut" -}}
{{- $a := printf "dyn(%s)" (index . 0) }}{{ $b := printf "dyn(%s)" (index . 1) }}{{ $keys := index . 2 -}}
{{ $a }}.all(key, key in {{ $keys }} || (key in {{ $b }} && {{ $a }}[key] == {{ $b }}[key])) && {{ $b }}.all(key, key in {{ $keys }} || key in {{ $a }})
{{- end }}
