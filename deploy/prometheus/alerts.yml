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
        expr: rate(gossiplearn_models_received_total[5m]) == 0 and gossiplearn_view_size > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has peers, but receives no models"
          description: Check its --advertise address, and that some node has rows.

      # A burst stays in the window for 2 minutes, so only a lasting cause fires this.
      - alert: GossiplearnMessagesRefused
        expr: rate(gossiplearn_refused_total[2m]) > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps refusing messages: {{ $labels.reason }}"
          description: Its log names the sender and what is wrong.

      # Docker takes a stopped container out of DNS, so a dead cluster has no targets at all.
      - alert: GossiplearnNodeDown
        expr: up{job="gossiplearn"} == 0 or absent(up{job="gossiplearn"})
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Prometheus cannot reach {{ or $labels.instance "any node" }}'
