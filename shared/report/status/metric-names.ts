// Every metric, for Application Insights and for Prometheus. Karpenter's names where the meaning is the same.

export type MetricType = "counter" | "gauge" | "histogram";

export const METRICS = {
  karpenter_cluster_state_node_count: ["gauge", "Nodes in the cluster, whoever made them."],
  karpenter_cluster_utilization_percent: ["gauge", "The share of what is allocatable that pods request."],
  karpenter_nodepools_usage: ["gauge", "The capacity of a pool's nodes, as its limits count it."],
  karpenter_nodepools_limit: ["gauge", "A pool's limits."],
  karpenter_nodepools_cost_total: ["gauge", "The list price of a pool's machines, in dollars an hour."],
  karpenter_scheduler_unschedulable_pods_count: ["gauge", "Pending pods that no pool can take."],
  karpenter_scheduler_scheduling_duration_seconds: ["histogram", "The time taken to plan for pending pods."],
  karpenter_nodeclaims_created_total: ["counter", "Claims that Joinery made."],
  karpenter_nodeclaims_disrupted_total: ["counter", "Claims that Joinery deleted."],
  karpenter_nodeclaims_terminated_total: ["counter", "Claims that have gone, with their machines."],
  karpenter_nodes_created_total: ["counter", "Nodes that joined."],
  karpenter_nodes_terminated_total: ["counter", "Nodes that have gone."],
  karpenter_voluntary_disruption_decisions_total: ["counter", "Moves that were started."],
  karpenter_cloudprovider_errors_total: ["counter", "Launches that Azure refused."],
  joinery_decisions_total: ["counter", "Entries of the journal."],
  joinery_price_per_hour: ["gauge", "The list price of all nodes, in dollars an hour."],
  joinery_estimated_price_per_hour: ["gauge", "What an observed cluster's pods would cost under Joinery."],
  joinery_pending_pods: ["gauge", "Pods that have no node."],
  joinery_launches_in_flight: ["gauge", "Claims that are not yet initialized."],
  joinery_pod_wait_seconds: ["gauge", "The age of the oldest pod that needs a node."],
  joinery_drain_blocked_seconds: ["gauge", "The longest that a draining node has gone without losing a pod."],
  joinery_unused_machines: ["gauge", "Machines that bill, and that do no work or that no claim wants."],
  joinery_unused_machine_seconds: ["gauge", "The longest that one of those machines has been so."],
  joinery_unused_price_per_hour: ["gauge", "The list price of those machines where it is known, in dollars an hour."],
  joinery_up: ["gauge", "1 if the cluster's last pass succeeded and its report is recent."],
  joinery_paused: ["gauge", "1 while disruption is paused."],
  joinery_report_timestamp_seconds: ["gauge", "When a pass last found the cluster as the gauges show it."],
} as const satisfies Record<string, [MetricType, help: string]>;

export type MetricName = keyof typeof METRICS;
export type Point = [name: MetricName, value: number, labels?: Record<string, string | undefined>];

/** The upper bounds of a histogram's buckets, in seconds. */
export const BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
