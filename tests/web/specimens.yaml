# Objects in many states. scripts/record_specimens.py asks a real Kubernetes how it prints and encodes them.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: running, labels: {app: web}}
    spec:
      containers:
        - &sleeper {name: main, image: "busybox:1.35", command: [sleep, "600"]}
        - <<: *sleeper
          name: detailed
          ports: [{name: http, containerPort: 8080}]
          env: [{name: EMPTY, value: ""}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          envFrom: [{configMapRef: {name: settings, optional: false}}]
          resources: {limits: {cpu: 500m, memory: 64Mi}}
          livenessProbe: {httpGet: {path: /, port: http}, initialDelaySeconds: 600}
          volumeMounts: [{name: scratch, mountPath: /scratch}]
      volumes: [{name: scratch, emptyDir: {}}, {name: settings, configMap: {name: settings}}]
      securityContext: {runAsUser: 0, supplementalGroups: [0, 4000]}
      tolerations: [{key: soon, operator: Exists, effect: NoExecute, tolerationSeconds: -1}]
  - {apiVersion: v1, kind: Pod, metadata: {name: crashing}, spec: {containers: [&fails {name: fails, image: "busybox:1.35", command: ["false"]}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: failed}, spec: {restartPolicy: Never, containers: [*fails]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: completed}, spec: {restartPolicy: Never, containers: [&ends {name: ends, image: "busybox:1.35", command: ["true"]}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: half-completed}, spec: {restartPolicy: Never, containers: [*ends, *sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: half-failed}, spec: {restartPolicy: Never, containers: [*ends, *fails]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: no-image}, spec: {containers: [{name: main, image: "absent:1"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: unschedulable}, spec: {nodeSelector: {disk: none}, containers: [*sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: gated}, spec: {schedulingGates: [{name: wait}], containers: [*sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: readiness-gate}, spec: {readinessGates: [{conditionType: example.com/ok}], containers: [*sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: initializing}, spec: {initContainers: [*ends, {<<: *sleeper, name: slow}], containers: [*sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: init-crashing}, spec: {initContainers: [*fails], containers: [*sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: sidecar}, spec: {initContainers: [{<<: *sleeper, name: side, restartPolicy: Always}, *ends], containers: [*sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: sidecar-crashing}, spec: {initContainers: [{<<: *fails, restartPolicy: Always}], containers: [*sleeper]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: terminating, labels: {doomed: "yes"}}, spec: {terminationGracePeriodSeconds: 600, containers: [*sleeper]}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 4
      strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}
      selector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: In, values: [front, back]}]}
      template: &template
        metadata: {labels: {app: web, tier: front}}
        spec: {containers: [*sleeper]}
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {replicas: 0, selector: &selector {matchLabels: {app: web}}, template: *template}}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: web}, spec: {selector: *selector, template: *template}}
  - {apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: web}, revision: 3, data: {any: [thing]}}
  - {apiVersion: v1, kind: ReplicationController, metadata: {name: web}, spec: {replicas: 0, template: *template}}
  - {apiVersion: v1, kind: PodTemplate, metadata: {name: web}, template: *template}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: held}, spec: &job {suspend: true, parallelism: 2, template: {spec: {restartPolicy: Never, containers: [*ends]}}}}
  - {apiVersion: batch/v1, kind: CronJob, metadata: {name: yearly}, spec: {schedule: 0 0 1 1 *, timeZone: UTC, jobTemplate: {spec: *job}}}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}
      maxReplicas: 5
      metrics:
        - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
        - {type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "30"}}}
        - {type: Pods, pods: {metric: {name: rate}, target: {type: AverageValue, averageValue: 1k}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: *selector}}
  - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {tier: front, app: web}, ports: [{name: http, port: 80}, {name: dns, port: 53, protocol: UDP}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: balanced}, spec: {type: LoadBalancer, selector: {app: none}, ports: [{port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
  - {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: example.com}}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: web}
    spec: {ingressClassName: edge, tls: [{hosts: [a.example]}], rules: [{host: a.example}, {host: b.example}, {host: c.example}, {host: d.example}]}
  - {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge}, spec: {controller: example.com/edge, parameters: {apiGroup: example.com, kind: Edge, name: one}}}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all}, spec: {podSelector: {}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {EMPTY: "", WORD: relève}, binaryData: {RAW: AP8=}}
  - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: hello}}
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: idle}, spec: {hard: {pods: "9", requests.cpu: "2", limits.memory: 1Gi}, scopes: [Terminating]}}
  - {apiVersion: v1, kind: LimitRange, metadata: {name: claims}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 9Gi}}]}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], hostPath: {path: /tmp}, storageClassName: slow}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: slow}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: slow, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.com/slow}
  - {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: slow.example.com}, spec: {tokenRequests: [{audience: vault}]}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: readers}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
    subjects: [{kind: User, name: ana}, {kind: User, name: bo}, {kind: Group, name: all}, {kind: ServiceAccount, name: default, namespace: default}]
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -5}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: other}, handler: other}
  - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: none}}
  - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: open}, spec: {matchConstraints: {resourceRules: [{apiGroups: [x], apiVersions: [v1], operations: [CREATE], resources: [xs]}]}, paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: "true"}]}}
  - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: open}, spec: {policyName: open, validationActions: [Warn], paramRef: {name: settings, parameterNotFoundAction: Allow}}}
