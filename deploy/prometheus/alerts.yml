# The windows suit a gossip period of up to about 10 seconds. Widen them for a longer one.
groups:
  - name: gossiplearn
    rules:
      - alert: GossiplearnNodeIsolated
        expr: gossiplearn_view_size == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} knows no peer"
          description: Check its --join addresses, and that its gossip port can be reached.

      # An isolated node receives nothing either, and has the alert above.
      - alert: GossiplearnLearningStalled
        expr: rate(gossiplearn_models_taken_total[5m]) == 0 and gossiplearn_view_size > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has peers, but takes in no models"
          description: Check its --advertise address, and that some node has rows.

      - alert: GossiplearnRowsWait
        expr: gossiplearn_rows_uncovered > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has rows that no sum can hide"
          description: Bring more nodes or rows together, or lower min_batch.

      - alert: GossiplearnModelUseless
        expr: >-
          gossiplearn_network_error > 0.95 * gossiplearn_network_majority_error
          or gossiplearn_network_rmse > 0.98 * gossiplearn_network_mean_rmse
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a model no better than a constant answer"
          description: Its /status has the figures. Check the columns, and weight a rare class.

      - alert: GossiplearnSiteDisagrees
        expr: gossiplearn_site_disagrees == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The shared model is far worse on the rows of {{ $labels.instance }}"
          description: Its /site has the figures. Check its labels, units and columns.

      # A burst stays in the window for 2 minutes, so only a lasting cause fires this.
      - alert: GossiplearnMessagesRefused
        expr: rate(gossiplearn_refused_total[2m]) > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps refusing messages: {{ $labels.reason }}"
          description: Its log names the sender and what is wrong.

      # In a large cluster a node hears of only some sums, hence the wide window.
      - alert: GossiplearnSumsSpoiled
        expr: increase(gossiplearn_sums_spoiled_total[5m]) > 0
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps dropping spoiled sums"
          description: A member sends bad shares. Leave out one at a time to find it.

      # Docker takes a stopped container out of DNS, so a dead cluster has no targets at all.
      - alert: GossiplearnNodeDown
        expr: up{job="gossiplearn"} == 0 or absent(up{job="gossiplearn"})
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Prometheus cannot reach {{ or $labels.instance "any node" }}'
