# The API and the console, for the backend. It is plain HTTP, so it stays inside Kubernetes.
apiVersion: v1
kind: Service
metadata:
  name: tickshard-api
spec:
  selector:
    app.kubernetes.io/name: tickshard
  ports:
    - name: admin
      port: 7401
      targetPort: admin
---
# The address that clients log in at. Redirects and seat tokens name a node, so UDP never comes this way.
apiVersion: v1
kind: Service
metadata:
  name: tickshard-login
spec:
  type: LoadBalancer
  # Keeps players' own addresses, by which the server limits logins.
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: tickshard
  ports:
    - name: players
      port: 7400
      targetPort: 7400
