param location string
param tags object
param insightsID string
param email string

var byCluster = [{ name: 'cluster', operator: 'Include', values: ['*'] }]

// Each fires while its query gives a row. A rule costs more the more often it runs.
var rules = [
  {
    name: 'no-successful-pass'
    description: 'A cluster has had no successful pass for 10 minutes. Its "Pass failed" logs say why.'
    severity: 1
    every: 'PT5M'
    window: 'PT1H'
    dimensions: byCluster
    query: '''
traces
| extend line = parse_json(message)
| extend cluster = tostring(line.cluster), said = tostring(line.message)
| where said in ("Pass finished", "Pass failed")
| summarize recent = countif(said == "Pass finished" and timestamp > ago(10m)) by cluster
| where recent == 0
'''
  }
  {
    name: 'timer-stopped'
    description: 'The timer has not succeeded for 15 minutes: the app is down, or cannot reach its storage.'
    severity: 1
    every: 'PT15M'
    window: 'PT15M'
    dimensions: []
    query: '''
traces
| where message startswith "Executed 'Functions.tick' (Succeeded"
| summarize runs = count()
| where runs == 0
'''
  }
  {
    name: 'poison-messages'
    description: 'A queued pass failed on every try, and was moved to the queue work-poison.'
    severity: 2
    every: 'PT15M'
    window: 'PT15M'
    dimensions: []
    query: '''
traces
| where message has "MaxDequeueCount" and message contains "work-poison"
'''
  }
  {
    name: 'failing-launches'
    description: 'Five or more launches failed in 15 minutes. The events of the NodePools and NodeClaims say why.'
    severity: 2
    every: 'PT15M'
    window: 'PT15M'
    dimensions: byCluster
    query: '''
traces
| extend line = parse_json(message)
| extend cluster = tostring(line.cluster), said = tostring(line.message)
| where said == "Launch failed"
| summarize failures = count() by cluster
| where failures >= 5
'''
  }
  {
    // One rule for three alerts, since each rule is billed.
    name: 'stalled'
    description: 'Pods wait long, a drain is stuck, or machines bill for nothing. joinery status names the worst.'
    severity: 2
    every: 'PT15M'
    window: 'PT15M'
    dimensions: concat(byCluster, [{ name: 'alert', operator: 'Include', values: ['*'] }])
    query: '''
traces
| extend line = parse_json(message)
| extend cluster = tostring(line.cluster), alert = tostring(line.alert), said = tostring(line.message)
| where said == "Stalled"
| summarize lines = count() by cluster, alert
'''
  }
]

resource operators 'Microsoft.Insights/actionGroups@2023-01-01' = {
  name: 'joinery-operators'
  location: 'global'
  tags: tags
  properties: {
    groupShortName: 'joinery'
    enabled: true
    emailReceivers: empty(email) ? [] : [{ name: 'operator', emailAddress: email, useCommonAlertSchema: true }]
  }
}

resource alerts 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = [
  for rule in rules: {
    name: 'joinery-${rule.name}'
    location: location
    tags: tags
    properties: {
      description: rule.description
      severity: rule.severity
      enabled: true
      autoMitigate: true
      scopes: [insightsID]
      evaluationFrequency: rule.every
      windowSize: rule.window
      // A new workspace has no tables yet.
      skipQueryValidation: true
      criteria: {
        allOf: [
          {
            query: rule.query
            timeAggregation: 'Count'
            operator: 'GreaterThan'
            threshold: 0
            dimensions: rule.dimensions
            failingPeriods: { numberOfEvaluationPeriods: 1, minFailingPeriodsToAlert: 1 }
          }
        ]
      }
      actions: { actionGroups: [operators.id] }
    }
  }
]
