//! Prometheus metrics. No label names an Instance or a Stack, so their number does not grow with the fleet.

use std::sync::atomic::Ordering;
use std::time::Duration;

use kadenz_cluster::connect::Counters;
use kadenz_driver::{Observation, Observer};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    pub leader: Gauge,
    queue_depth: Gauge,
    pass_seconds: Histogram,
    plans: Family<Labels, Counter>,
    step_seconds: Family<Labels, Histogram>,
    errors: Family<Labels, Counter>,
    requests: Family<Labels, Counter>,
    stacks: Family<Labels, Gauge>,
    polls: Family<Labels, Histogram>,
    syncs: Family<Labels, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            leader: Gauge::default(),
            queue_depth: Gauge::default(),
            pass_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            plans: Family::default(),
            step_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.1, 3.0, 10))
            }),
            errors: Family::default(),
            requests: Family::default(),
            stacks: Family::default(),
            polls: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 3.0, 10))
            }),
            syncs: Family::default(),
        }
    }
}

/// Plan names come from packages, and the encoder does not escape them.
fn label(text: &str) -> String {
    text.chars()
        .take(63)
        .map(|c| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' })
        .collect()
}

impl Observer for Metrics {
    fn observe(&self, observation: Observation<'_>) {
        match observation {
            Observation::QueueDepth(depth) => {
                self.queue_depth.set(depth.try_into().unwrap_or(i64::MAX));
            }
            Observation::PassEnded(took) => self.pass_seconds.observe(took.as_secs_f64()),
            Observation::StepEnded { plan, took } => {
                let labels = vec![("plan", label(plan))];
                self.step_seconds.get_or_create(&labels).observe(took.as_secs_f64());
            }
            Observation::PlanEnded { plan, status } => {
                let labels = vec![("plan", label(plan)), ("status", status.to_string())];
                self.plans.get_or_create(&labels).inc();
            }
            Observation::ReadFailed => self.count_error("read"),
            Observation::WriteFailed => self.count_error("write"),
            Observation::PassFailed => self.count_error("reconcile"),
        }
    }
}

impl Metrics {
    fn count_error(&self, kind: &str) {
        self.errors.get_or_create(&vec![("kind", kind.into())]).inc();
    }

    /// Counts one Stack more, or one fewer, whose condition `Ready` has this reason.
    pub fn count_stack(&self, reason: &str, by: i64) {
        self.stacks.get_or_create(&vec![("reason", label(reason))]).inc_by(by);
    }

    pub fn count_poll(&self, has_succeeded: bool, took: Duration) {
        let result = if has_succeeded { "success" } else { "failure" };
        self.polls.get_or_create(&vec![("result", result.into())]).observe(took.as_secs_f64());
    }

    pub fn count_sync(&self, result: &str) {
        self.syncs.get_or_create(&vec![("result", result.into())]).inc();
    }

    /// The OpenMetrics text.
    pub fn encode(&self, requests: &Counters) -> String {
        for ((verb, code), count) in requests.read() {
            let labels = vec![("verb", verb.into()), ("code", code.to_string())];
            self.requests.get_or_create(&labels).inner().store(count, Ordering::Relaxed);
        }

        let mut registry = Registry::with_prefix("kadenz");
        registry.register("leader", "Whether this process holds the Lease", self.leader.clone());
        registry.register(
            "queue_depth",
            "Instances that wait for their turn",
            self.queue_depth.clone(),
        );
        registry.register(
            "reconcile_duration_seconds",
            "How long reconciliations took",
            self.pass_seconds.clone(),
        );
        registry.register("plans", "Plans that ended", self.plans.clone());
        registry.register(
            "step_duration_seconds",
            "How long steps took",
            self.step_seconds.clone(),
        );
        registry.register(
            "errors",
            "Reads, writes and reconciliations that failed",
            self.errors.clone(),
        );
        registry.register("api_requests", "Requests to the API server", self.requests.clone());
        registry.register(
            "stacks",
            "Stacks, by the reason of their condition Ready",
            self.stacks.clone(),
        );
        registry.register(
            "source_poll_duration_seconds",
            "How long sources took to name their revision",
            self.polls.clone(),
        );
        registry.register(
            "stack_syncs",
            "Revisions that were loaded, by what came of them",
            self.syncs.clone(),
        );

        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use kadenz_api::InstanceStatus;
    use kadenz_driver::report_progress;
    use serde_json::json;

    use super::*;

    fn status(uid: &str, state: &str) -> InstanceStatus {
        let step = json!({"name": "app", "status": state, "startedAt": "1970-01-01T00:00:00Z"});
        let plan = json!({"uid": uid, "phases": [{"name": "main", "steps": [step]}]});
        let run = json!({"plan": "a\"b", "uid": uid, "status": state});
        serde_json::from_value(json!({"run": run, "planStatus": {"a\"b": plan}})).unwrap()
    }

    #[test]
    fn each_run_and_step_is_counted_once_when_it_ends() {
        let metrics = Metrics::default();
        let history = [
            status("1", "IN_PROGRESS"),
            status("1", "COMPLETE"),
            status("1", "COMPLETE"),
            status("2", "COMPLETE"),
        ];
        for pair in history.windows(2) {
            report_progress(&metrics, &pair[0], &pair[1], Timestamp::from_second(4).unwrap());
        }
        let text = metrics.encode(&Counters::default());
        assert!(
            text.contains("kadenz_plans_total{plan=\"a_b\",status=\"COMPLETE\"} 2\n"),
            "{text}"
        );
        assert!(text.contains("kadenz_step_duration_seconds_sum{plan=\"a_b\"} 8.0\n"), "{text}");
    }
}
