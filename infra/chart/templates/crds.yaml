{{- if .Values.crds.install }}
{{- /* Under helm template and Argo CD, lookup finds nothing, so a CRD that seems absent may be someone else's. */}}
{{- $seesCluster := lookup "v1" "Namespace" "" "kube-system" }}
{{- range $path, $_ := .Files.Glob "files/crds/*" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- /* Deleting a CRD deletes its claims, and with them every node. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $_ := set $crd.metadata "annotations" (merge $keep ($crd.metadata.annotations | default dict)) }}
{{- if eq $crd.spec.group "karpenter.sh" }}
  {{- $versions := list }}
  {{- range $crd.spec.versions }}
    {{- if or .storage $.Values.conversion.enabled }}
      {{- $versions = append $versions (set . "served" true) }}
    {{- end }}
  {{- end }}
  {{- $conversion := dict "strategy" "None" }}
  {{- if gt (len $versions) 1 }}
    {{- $client := dict "url" (printf "%s/api/convert" (include "joinery.functionsUrl" $)) }}
    {{- with $.Values.conversion.caBundle }}{{ $_ := set $client "caBundle" . }}{{ end }}
    {{- $conversion = dict "strategy" "Webhook" "webhook" (dict "conversionReviewVersions" (list "v1") "clientConfig" $client) }}
  {{- end }}
  {{- $_ := set $crd.spec "versions" $versions }}
  {{- $_ := set $crd.spec "conversion" $conversion }}
{{- end }}
{{- /* An observer leaves the CRDs of the Karpenter beside it alone. Those that other autoscalers define too are never taken over. */}}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name }}
{{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live }}
{{- $shared := eq $crd.spec.group "autoscaling.x-k8s.io" }}
{{- $ours := or (and (include "joinery.manages" $) (not $shared)) (and $seesCluster (not $live)) (eq $owner $.Release.Name) (has $crd.spec.names.kind $.Values.crds.own) }}
{{- if and $ours (not (has $crd.spec.names.kind $.Values.crds.skip)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
