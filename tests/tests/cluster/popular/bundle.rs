//! Five of the charts as one bundle.

use std::collections::BTreeMap;

use kadenz_tests::platform::{PARTS, write_bundle};
use kadenz_tests::*;

use super::footprint;
use crate::apply::assert_quiet;

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_five_charts_install_in_order_and_uninstall_in_reverse() {
    let t = super::cluster();
    write_bundle(&t);
    let install = "apply ./platform --instance a -o json";
    t.kadenz(install).ok();
    assert_quiet(&t, install);

    // Helm's mark tells whose an object is, also outside of the part's namespace. Hooks have none.
    let installing = t.audit();
    let live = footprint::live(&t, &footprint::changes(&installing));
    let releases: BTreeMap<_, _> =
        live.iter().map(|(path, it)| (path, it.annotation("meta.helm.sh/release-name"))).collect();
    let changes_of = |audit: &Audit, part: &str| {
        let mut changes = footprint::changes(audit);
        changes.retain(|it| {
            let release = releases.get(&footprint::path(it)).and_then(|it| it.strip_prefix("a-"));
            it.resource != "namespaces" && release.unwrap_or(&it.namespace) == part
        });
        assert!(!changes.is_empty(), "nothing of {part} changed in:\n{audit}");
        changes
    };
    let edges = || PARTS.iter().flat_map(|(part, needs)| needs.iter().map(move |it| (part, it)));

    for (part, needed) in edges() {
        let first = &changes_of(&installing, part)[0];
        let ready = installing.first(&format!("ready instance/a-{needed}"));
        assert!(ready.time < first.time, "{first} came before {needed} was ready");
    }
    let releases = t.run("helm", "list --all-namespaces --deployed -o json").ok().json();
    assert_eq!(releases.items("").len(), PARTS.len(), "{releases}");

    let mark = t.mark();
    t.kadenz("uninstall a").ok();
    let removing = t.audit().since(mark);
    for (part, needed) in edges() {
        let last = changes_of(&removing, part).pop().unwrap();
        let first = &changes_of(&removing, needed)[0];
        assert!(last.time < first.time, "{first} came before {last}");
    }

    let is_kept =
        |it: &Value| ["CustomResourceDefinition", "Namespace"].contains(&it.text("/kind"));
    let kept: Vec<_> = live.iter().filter(|it| is_kept(&it.1)).map(|it| it.0.clone()).collect();
    let left = footprint::live(&t, &footprint::changes(&t.audit()));
    assert_eq!(left.into_iter().map(|it| it.0).collect::<Vec<_>>(), kept);
    assert!(t.within("").names("instances").is_empty());
    assert_eq!(t.within("postgresql").names("pvc").len(), 1, "the database's data is kept");
}
