# However many nodes are drained at once, one host is evicted at a time, so its players have others to go to.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tickshard
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tickshard
