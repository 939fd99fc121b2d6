use serde_json::json;

use crate::refusal::Refusal::{Denied, Invalid, Passing, TooLarge};
use crate::refusal::classify;

#[test]
#[rustfmt::skip]
fn only_what_time_can_cure_is_tried_again() {
    for (code, message, expected) in [
        (0, "", Passing),
        (403, r#"deployments.apps is forbidden: User "d" cannot patch resource"#, Passing),
        (403, "exceeded quota: q, requested: pods=1", Passing),
        (403, r#"error looking up service account n/robot: serviceaccount "robot" not found"#, Passing),
        (404, r#"namespaces "n" not found"#, Passing),
        (429, r#"admission webhook "a.example.org" denied the request: busy"#, Passing),
        (500, r#"Internal error occurred: failed calling webhook "a.example.org": EOF"#, Passing),
        (500, "failed to convert new object: conversion webhook for x.io/v1, Kind=Thing failed: EOF", Passing),
        (500, "etcdserver: leader changed", Passing),
        (400, r#"admission webhook "a.example.org" denied the request: no"#, Denied),
        (422, "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", Denied),
        (403, r#"pods "p" is forbidden: violates PodSecurity "restricted:latest""#, Denied),
        (403, "maximum cpu usage per Container is 1, but limit is 2", Denied),
        (422, r#"ConfigMap "A" is invalid"#, Invalid),
        (500, "failed to convert new object: illegal base64 data at input byte 3", Invalid),
        (413, "Request entity too large: limit is 3145728", TooLarge),
        (500, "rpc error: code = ResourceExhausted desc = trying to send message larger than max", TooLarge),
    ] {
        assert_eq!(classify(code, &json!({"message": message})), expected, "{code} {message}");
    }
    let taken = json!({"message": "Invalid value: 30080: provided port is already allocated"});
    assert_eq!(classify(422, &json!({"details": {"causes": [taken]}})), Denied);
}
