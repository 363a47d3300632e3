# A gunicorn application with all that a rolling update needs, here or on Kubernetes.
#
#   kubectl apply -f examples/signalements.yaml
#   sed s/1.2.0/1.3.0/ examples/signalements.yaml | kubectl apply -f -
#   kubectl -n signalements rollout status deployment/signalements
apiVersion: v1
kind: Namespace
metadata:
  name: signalements
---
apiVersion: v1
kind: Service
metadata:
  name: signalements
  namespace: signalements
spec:
  type: NodePort # `releve status` shows the port on this machine
  selector:
    app: signalements
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalements
  namespace: signalements
spec:
  replicas: 3
  minReadySeconds: 1
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app: signalements
  template:
    metadata:
      labels:
        app: signalements
    spec:
      containers:
        - name: app
          image: ghcr.io/lyneko-formation/signalements:1.2.0
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet: {path: /sante, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /sante, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 3} # on Kubernetes, traffic still comes for a moment after a pod is told to stop
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: signalements
  namespace: signalements
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: signalements
