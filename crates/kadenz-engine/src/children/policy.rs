//! The choices about objects and charts that a parent makes for a child.

use kadenz_api::{Dependency, Policy, build};

/// The parent's own choices, with those of the dependency over them.
pub(super) fn hand_down(parent: &Policy, dependency: &Dependency) -> Policy {
    let declared = build!(Policy {
        helm: dependency.helm.clone(),
        ignore_fields: dependency.ignore_fields.clone(),
        assume_ready: dependency.assume_ready.clone(),
        restart_on_config_change: dependency.restart_on_config_change,
    });
    let mut policy = build!(Policy { health: parent.health.clone() });
    add(&mut policy, parent);
    add(&mut policy, &declared);
    policy
}

/// For a child that has one parent: `choices` take the place of the earlier ones.
pub(super) fn replace(policy: &mut Policy, choices: &Policy) {
    (policy.helm, policy.ignore_fields, policy.assume_ready) = Default::default();
    policy.health.clone_from(&choices.health);
    policy.restart_on_config_change = None;
    add(policy, choices);
}

/// For a child with several users: lists grow, and a choice that is made wins over an earlier one.
/// Health rules stay as they are, since one user's could hold all the others up.
pub(super) fn add(policy: &mut Policy, choices: &Policy) {
    fn extend<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
        let new: Vec<_> = more.iter().filter(|item| !list.contains(item)).cloned().collect();
        list.extend(new);
    }
    extend(&mut policy.ignore_fields, &choices.ignore_fields);
    extend(&mut policy.assume_ready, &choices.assume_ready);
    policy.restart_on_config_change =
        choices.restart_on_config_change.or(policy.restart_on_config_change);

    let helm = &mut policy.helm;
    helm.crds = choices.helm.crds.or(helm.crds);
    helm.post_hooks = choices.helm.post_hooks.or(helm.post_hooks);
    helm.record = choices.helm.record.or(helm.record);
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_dependency_adds_to_its_parents_lists_and_overrides_its_other_choices() {
        let parent = json!({
            "assumeReady": ["A"], "exclusive": ["cm"], "helm": {"crds": "skip", "record": false},
        });
        let dependency = json!({"assumeReady": ["A", "B/b"], "helm": {"crds": "upgrade"}});
        let handed = hand_down(&from_value(parent).unwrap(), &from_value(dependency).unwrap());
        let expected =
            json!({"assumeReady": ["A", "B/b"], "helm": {"crds": "upgrade", "record": false}});
        assert_eq!(json!(handed), expected);

        let ruled: Policy =
            from_value(json!({"health": [{"kind": "A", "ready": "false"}]})).unwrap();
        let mut shared = Policy::default();
        add(&mut shared, &hand_down(&ruled, &Dependency::default()));
        assert_eq!(shared, Policy::default());
        replace(&mut shared, &hand_down(&ruled, &Dependency::default()));
        assert_eq!(shared, ruled);

        let mut child = from_value(json!({"drift": "repair", "assumeReady": ["C"]})).unwrap();
        replace(&mut child, &Policy::default());
        assert_eq!(json!(child), json!({"drift": "repair"}));
    }
}
