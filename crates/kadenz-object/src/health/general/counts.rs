//! Compares counts such as `readyReplicas` and `availableNodes` with the number that is wanted.

use serde_json::Value;

use super::words::{Words, is_in};
use crate::health::Health;

const QUALITIES: &str = "available healthy ready updated";
const WISHES: &str = "desired expected";
/// What is counted must be a copy of something: free bytes are also "available".
const COPIES: &str = "instances machines members nodes pods replicas";
const FILLERS: &str = "count current num number scheduled total";

/// The name of a count, taken apart.
struct Count {
    /// Such as `ready`; absent for a total.
    quality: Option<String>,
    is_wish: bool,
    /// Such as `replicas`; absent in `numberReady`.
    noun: Option<String>,
}

impl Count {
    fn named(name: &str) -> Option<Self> {
        let words = Words::of(name);
        let pick = |list| words.iter().rfind(|word| is_in(list, word)).map(String::from);
        let is_known = |word| [QUALITIES, WISHES, COPIES, FILLERS].iter().any(|it| is_in(it, word));
        (words.iter().all(is_known) || words.is("size")).then(|| Self {
            quality: pick(QUALITIES),
            is_wish: words.has(WISHES),
            noun: pick(COPIES),
        })
    }
}

/// Whether a field counts what is ready. One that is just `ready` may be a flag.
pub(super) fn is_readiness(name: &str) -> bool {
    Count::named(name).is_some_and(|count| {
        count.quality.is_some_and(|it| it != "updated") && !count.is_wish && name != "ready"
    })
}

/// `None` if `report` has no count with something to compare it with.
pub(super) fn judge(spec: &Value, report: &Value) -> Option<Health> {
    let counts: Vec<_> = (report.as_object()?.iter())
        .filter_map(|(name, value)| Some((name, value.as_i64()?, Count::named(name)?)))
        .collect();
    let wanted = |noun: &Option<String>| {
        let totals = || {
            counts.iter().filter(|(name, _, count)| {
                let is_same = noun.is_none() || count.noun == *noun;
                is_same && count.quality.is_none() && !name.starts_with("current")
            })
        };
        let wish = totals().find(|(.., count)| count.is_wish).map(|(_, number, _)| *number);
        let specified = noun.as_ref().and_then(|noun| spec[noun].as_i64());
        wish.or(specified).or_else(|| totals().next().map(|(_, number, _)| *number))
    };

    let mut met = None;
    for (name, have, count) in counts.iter().filter(|(.., count)| !count.is_wish) {
        let (Some(quality), Some(want)) = (&count.quality, wanted(&count.noun)) else { continue };
        let is_of_update = name.to_lowercase().contains("updated");
        if is_of_update && has_partition(spec) {
            continue;
        }
        let noun = count.noun.as_ref().map(|noun| format!(" {noun}")).unwrap_or_default();
        let fact = format!("{have} of {want}{noun} are {quality}");
        if *have < want {
            return Some(Health::Waiting(fact));
        }
        // Zeros may be defaults, unless a controller has signed them.
        if want > 0 || !report["observedGeneration"].is_null() {
            met = Some(Health::Ready(fact));
        }
    }
    met
}

/// A partition leaves some replicas at the old version on purpose.
fn has_partition(spec: &Value) -> bool {
    let strategy = &spec["updateStrategy"];
    let is_set = |partition: &Value| !partition.is_null() && *partition != 0;
    is_set(&strategy["partition"])
        || is_set(&strategy["rollingUpdate"]["partition"])
        || strategy["type"] == "OnDelete"
}
