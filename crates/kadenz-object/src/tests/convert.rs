use super::{object, yaml};
use crate::convert::{convert, is_dropped, successor};

#[test]
#[rustfmt::skip]
fn a_conversion_writes_out_what_the_old_version_meant() {
    let pods = "spec: {template: {metadata: {labels: {a: b}}}}";
    let crd = "apiextensions.k8s.io/v1beta1 CustomResourceDefinition";
    let schema = "/spec/versions/0/schema/openAPIV3Schema";
    let hpa = "autoscaling/v2beta1 HorizontalPodAutoscaler";
    for (header, fields, pointer, expected) in [
        ("batch/v1beta1 CronJob", "", "/apiVersion", "batch/v1"),
        ("policy/v1beta1 PodDisruptionBudget", "spec: {minAvailable: 1, selector: {matchLabels: {}}}", "/spec", "{minAvailable: 1}"),
        ("policy/v1beta1 PodDisruptionBudget", "spec: {selector: {matchLabels: {a: b}}}", "/spec/selector", "{matchLabels: {a: b}}"),
        ("rbac.authorization.k8s.io/v1beta1 RoleBinding", "roleRef: {name: r}", "/roleRef", "{name: r, apiGroup: rbac.authorization.k8s.io}"),
        ("extensions/v1beta1 Deployment", pods, "/spec/selector", "{matchLabels: {a: b}}"),
        ("extensions/v1beta1 Deployment", pods, "/spec/strategy", "{rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}"),
        ("apps/v1beta1 Deployment", pods, "/spec/revisionHistoryLimit", "2"),
        ("apps/v1beta1 StatefulSet", pods, "/spec/updateStrategy", "{type: OnDelete}"),
        ("extensions/v1beta1 DaemonSet", pods, "/spec/updateStrategy", "{type: OnDelete}"),
        ("extensions/v1beta1 Ingress", "spec: {backend: {serviceName: s, servicePort: http}}", "/spec", "{defaultBackend: {service: {name: s, port: {name: http}}}}"),
        ("networking.k8s.io/v1beta1 Ingress", "spec: {rules: [{http: {paths: [{backend: {serviceName: s, servicePort: 80}}]}}]}", "/spec/rules/0/http/paths/0",
            "{pathType: ImplementationSpecific, backend: {service: {name: s, port: {number: 80}}}}"),
        (hpa, "spec: {metrics: [{type: Resource, resource: {name: cpu, targetAverageUtilization: 50}}]}", "/spec/metrics/0/resource",
            "{name: cpu, target: {type: Utilization, averageUtilization: 50}}"),
        (hpa, "spec: {metrics: [{object: {target: {name: s}, metricName: m, targetValue: 2k}}]}", "/spec/metrics/0/object",
            "{describedObject: {name: s}, metric: {name: m}, target: {type: Value, value: 2k}}"),
        ("admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration", "webhooks: [{sideEffects: None}]", "/webhooks/0",
            "{sideEffects: None, failurePolicy: Ignore, matchPolicy: Exact, timeoutSeconds: 30, admissionReviewVersions: [v1beta1]}"),
        ("flowcontrol.apiserver.k8s.io/v1beta2 PriorityLevelConfiguration", "spec: {limited: {assuredConcurrencyShares: 5}}", "/spec/limited", "{nominalConcurrencyShares: 5}"),
        (crd, "spec: {version: v1, subresources: {status: {}}, additionalPrinterColumns: [{JSONPath: .a}]}", "/spec",
            "{scope: Namespaced, versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, additionalPrinterColumns: [{jsonPath: .a}], \
              schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}"),
        (crd, "spec: {version: v1, validation: {openAPIV3Schema: {properties: {spec: {properties: {p: {anyOf: [{type: string}, {type: integer}]}}}}}}}",
            &format!("{schema}/properties/spec"), "{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {p: {x-kubernetes-int-or-string: true}}}"),
        (crd, "spec: {version: v1, preserveUnknownFields: false, validation: {openAPIV3Schema: {properties: {a: {type: string}}, oneOf: [{required: [a]}]}}}",
            schema, "{type: object, properties: {a: {type: string}}, oneOf: [{required: [a]}]}"),
    ] {
        let converted = convert(&object(header, fields)).unwrap();
        assert_eq!(converted.pointer(pointer), Some(&yaml(expected)), "{header} {fields}");
    }
}

#[test]
#[rustfmt::skip]
fn what_cannot_be_kept_names_the_replacement() {
    for (header, fields, dropped, expected) in [
        ("policy/v1beta1 PodSecurityPolicy", "", true, "Pod Security Admission"),
        ("admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration", "webhooks: [{name: w}]", true, "sideEffects"),
        ("apps/v1beta2 Deployment", "", true, "rewrite it as apps/v1"),
        ("apps/v1 Deployment", "", false, "no conversion is known"),
        ("x.io/v1beta1 Ingress", "", false, "no conversion is known"),
    ] {
        let fault = convert(&object(header, fields)).unwrap_err().to_string();
        assert!(fault.contains(expected), "{fault}");
        let (api_version, kind) = header.split_once(' ').unwrap();
        assert_eq!(is_dropped(api_version, kind), dropped, "{header}");
    }
    assert_eq!(successor("policy/v1beta1", "PodSecurityPolicy"), None);
}
