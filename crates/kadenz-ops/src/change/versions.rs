//! Which version of which package an Instance may move to. Pure.

use std::cmp::Ordering;

use kadenz_api::{Dialect, Instance, OperatorVersionSpec, Sharing};
use kadenz_render::version::{self, Range};

use crate::error::Refusal;

/// Refuses to move `instance` to another package, or, unless `any_order`, to a lower version.
pub fn check_move(
    instance: &Instance,
    from: Option<&OperatorVersionSpec>,
    to: &OperatorVersionSpec,
    any_order: bool,
) -> Result<(), Refusal> {
    let sharing = Sharing::of(instance);
    let instance = instance.name().to_owned();
    let refuses = |range: &str| Range::parse(range).is_ok_and(|range| !range.matches(&to.version));
    if let Some(user) = sharing.users.iter().find(|user| refuses(&user.range)) {
        return Err(Refusal::OutsideUsersRange {
            instance,
            user: format!("{}/{}", user.namespace, user.name),
            range: user.range.clone(),
            wanted: to.version.clone(),
        });
    }

    let Some(from) = from else { return Ok(()) };
    if kind_of(from) != kind_of(to) {
        let (installed, wanted) = (describe(from), describe(to));
        return Err(Refusal::OtherPackage { instance, installed, wanted });
    }
    // Manifests are named after their Instance, so equal names prove nothing.
    if kind_of(to) == PackageKind::Manifests {
        return Ok(());
    }
    if from.operator.name != to.operator.name {
        let (installed, wanted) = (from.operator.name.clone(), to.operator.name.clone());
        return Err(Refusal::OtherPackage { instance, installed, wanted });
    }

    let order =
        version::compare_pairs((&to.app_version, &to.version), (&from.app_version, &from.version));
    if order == Ordering::Less && !any_order {
        return Err(Refusal::LowerVersion { instance, installed: title(from), wanted: title(to) });
    }
    Ok(())
}

#[derive(PartialEq)]
enum PackageKind {
    Manifests,
    Chart,
    Package,
}

fn kind_of(package: &OperatorVersionSpec) -> PackageKind {
    match package.dialect {
        _ if package.is_chart() => PackageKind::Chart,
        Dialect::Plain => PackageKind::Manifests,
        _ => PackageKind::Package,
    }
}

fn describe(package: &OperatorVersionSpec) -> String {
    match kind_of(package) {
        PackageKind::Manifests => "plain manifests".into(),
        PackageKind::Chart => format!("the chart {}", package.operator.name),
        PackageKind::Package => format!("the package {}", package.operator.name),
    }
}

/// Such as `kafka 1.0.0 (app 3.9.1)`.
pub fn title(package: &OperatorVersionSpec) -> String {
    let plain = format!("{} {}", package.operator.name, package.version);
    if package.app_version.is_empty() {
        plain
    } else {
        format!("{plain} (app {})", package.app_version)
    }
}

/// Refuses a server whose major.minor is below what the package asks for.
pub fn check_server(package: &str, needed: &str, server: &str) -> Result<(), Refusal> {
    let minor = |text| version::parse(text).map(|version| (version.major, version.minor));
    match (minor(needed), minor(server)) {
        (Some(least), Some(found)) if found < least => Err(Refusal::ServerTooOld {
            package: package.into(),
            needed: needed.into(),
            found: server.into(),
        }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use kadenz_api::build;
    use serde_json::{from_value, json};

    use super::*;
    use crate::tree::samples::ready;

    #[test]
    fn the_order_of_versions_uses_both() {
        let version = |name: &str, app: &str, version: &str| -> OperatorVersionSpec {
            from_value(json!({"operator": {"name": name}, "appVersion": app, "version": version}))
                .unwrap()
        };
        let from = version("db", "5.7", "1.0.0");
        for (to, upgrade, apply) in [
            (version("db", "5.7", "1.0.1"), true, true),
            (version("db", "5.10", "1.0.0"), true, true),
            (version("db", "5.7", "1.0.0"), true, true),
            (version("db", "5.6", "1.0.0"), false, true),
            (version("db", "5.7", "0.9.0"), false, true),
            (version("web", "5.7", "2.0.0"), false, false),
        ] {
            let allowed = |any| check_move(&ready("a"), Some(&from), &to, any).is_ok();
            assert_eq!((allowed(false), allowed(true)), (upgrade, apply), "{}", title(&to));
        }
    }

    #[test]
    fn a_shared_instance_stays_inside_its_users_ranges() {
        let users = json!({"users": [{"namespace": "shop", "name": "web", "range": "^1"}]});
        let mut shared = ready("db");
        shared.metadata.annotations = Some([("kadenz.dev/users".into(), users.to_string())].into());
        let to = |version: &str| build!(OperatorVersionSpec { version });
        assert!(check_move(&shared, None, &to("1.4.0"), false).is_ok());
        let refusal = check_move(&shared, None, &to("2.0.0"), true).unwrap_err();
        assert_eq!(refusal.to_string(), "db is shared, and shop/web needs ^1, not 2.0.0");
    }

    #[test]
    fn only_a_lower_major_and_minor_is_refused() {
        assert!(check_server("a", "1.34.9", "v1.34.1-eks-5").is_ok());
        assert!(check_server("a", "", "v1.34.1").is_ok());
        assert!(check_server("a", "v1.35", "v1.34.1+k3s1").is_err());
    }
}
