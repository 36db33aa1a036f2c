# For `promtool test rules`. Each alert has a node that deserves it, and nodes that nearly do.
rule_files: [/etc/prometheus/alerts.yml]
evaluation_interval: 30s

tests:
  - name: a node without peers is isolated, but not one that has just started
    interval: 30s
    input_series:
      - {series: 'gossiplearn_view_size{instance="alone"}', values: 0x20}
      - {series: 'gossiplearn_view_size{instance="new"}', values: 0x2 17x18}
    alert_rule_test:
      - {eval_time: 1m, alertname: GossiplearnNodeIsolated, exp_alerts: []}
      - eval_time: 3m
        alertname: GossiplearnNodeIsolated
        exp_alerts:
          - exp_labels: {instance: alone, severity: warning}
            exp_annotations:
              summary: alone knows no peer
              description: Check its --join addresses, and that its gossip port can be reached.

  - name: learning stalls when models stop coming, and a restart or isolation is no stall
    interval: 30s
    input_series:
      - {series: 'gossiplearn_models_taken_total{instance="stalled"}', values: 0+30x4 120x20}
      - {series: 'gossiplearn_view_size{instance="stalled"}', values: 17x24}
      - {series: 'gossiplearn_models_taken_total{instance="back"}', values: 0+30x12 0+30x12}
      - {series: 'gossiplearn_view_size{instance="back"}', values: 17x24}
      - {series: 'gossiplearn_models_taken_total{instance="alone"}', values: 0x24}
      - {series: 'gossiplearn_view_size{instance="alone"}', values: 0x24}
    alert_rule_test:
      - {eval_time: 6m, alertname: GossiplearnLearningStalled, exp_alerts: []}
      - eval_time: 10m
        alertname: GossiplearnLearningStalled
        exp_alerts:
          - exp_labels: {instance: stalled, severity: warning}
            exp_annotations:
              summary: stalled has peers, but takes in no models
              description: Check its --advertise address, and that some node has rows.

  - name: sums that are spoiled in each of a node's turns fire, and those of one restart do not
    interval: 1m
    input_series:
      - {series: 'gossiplearn_sums_spoiled_total{instance="turns"}', values: 0 16x2 32x2 48x2 64x2}
      - {series: 'gossiplearn_sums_spoiled_total{instance="once"}', values: 0x3 16x9}
    alert_rule_test:
      - eval_time: 9m
        alertname: GossiplearnSumsSpoiled
        exp_alerts:
          - exp_labels: {instance: turns, severity: warning}
            exp_annotations:
              summary: turns keeps dropping spoiled sums
              description: A member sends bad shares. Leave out one at a time to find it.

  - name: lasting refusals fire, and one burst does not
    interval: 30s
    input_series:
      - {series: 'gossiplearn_refused_total{instance="a", reason="key"}', values: 0+2x20}
      - {series: 'gossiplearn_refused_total{instance="a", reason="schema"}', values: 0x20}
      - {series: 'gossiplearn_refused_total{instance="b", reason="key"}', values: 0x4 500x16}
    alert_rule_test:
      - {eval_time: 3m, alertname: GossiplearnMessagesRefused, exp_alerts: []}
      - eval_time: 6m
        alertname: GossiplearnMessagesRefused
        exp_alerts:
          - exp_labels: {instance: a, reason: key, severity: warning}
            exp_annotations:
              summary: "a keeps refusing messages: key"
              description: Its log names the sender and what is wrong.

  - name: a node that cannot be scraped is down, and so is a cluster that has vanished
    interval: 30s
    input_series:
      - {series: 'up{job="gossiplearn", instance="hung"}', values: 0x8 stale}
      - {series: 'up{job="gossiplearn", instance="well"}', values: 1x8 stale}
    alert_rule_test:
      - eval_time: 3m
        alertname: GossiplearnNodeDown
        exp_alerts:
          - exp_labels: {job: gossiplearn, instance: hung, severity: warning}
            exp_annotations: {summary: Prometheus cannot reach hung}
      - eval_time: 8m
        alertname: GossiplearnNodeDown
        exp_alerts:
          - exp_labels: {job: gossiplearn, severity: warning}
            exp_annotations: {summary: Prometheus cannot reach any node}

  - name: waiting rows, a useless model and a site that disagrees, but not for a moment
    interval: 30s
    input_series:
      - {series: 'gossiplearn_rows_uncovered{instance="few"}', values: 1x30}
      - {series: 'gossiplearn_rows_uncovered{instance="new"}', values: 1x4 0x26}
      - {series: 'gossiplearn_site_disagrees{instance="odd"}', values: 1x30}
      - {series: 'gossiplearn_site_disagrees{instance="usual"}', values: 0x30}
      - {series: 'gossiplearn_network_error{instance="rare"}', values: 0.004x30}
      - {series: 'gossiplearn_network_majority_error{instance="rare"}', values: 0.004x30}
      - {series: 'gossiplearn_network_error{instance="good"}', values: 0.1x30}
      - {series: 'gossiplearn_network_majority_error{instance="good"}', values: 0.4x30}
    alert_rule_test:
      - eval_time: 12m
        alertname: GossiplearnRowsWait
        exp_alerts:
          - exp_labels: {instance: few, severity: warning}
            exp_annotations:
              summary: few has rows that no sum can hide
              description: Bring more nodes or rows together, or lower min_batch.
      - eval_time: 12m
        alertname: GossiplearnModelUseless
        exp_alerts:
          - exp_labels: {instance: rare, severity: warning}
            exp_annotations:
              summary: rare has a model no better than a constant answer
              description: Its /status has the figures. Check the columns, and weight a rare class.
      - eval_time: 12m
        alertname: GossiplearnSiteDisagrees
        exp_alerts:
          - exp_labels: {instance: odd, severity: warning}
            exp_annotations:
              summary: The shared model is far worse on the rows of odd
              description: Its /site has the figures. Check its labels, units and columns.
