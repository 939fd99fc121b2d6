//! The diagram of a package: the Instances that installing it could make.

use std::collections::{HashMap, VecDeque};

use kadenz_api::{OperatorVersionSpec, plan_name, task_kind};
use kadenz_object::Problem;

use super::{Diagram, Node};

/// Private children repeat for each parent, so few packages can make very many nodes.
const MOST_NODES: usize = 20_000;

/// A `dependencies` entry or a KudoOperator task.
#[derive(Default)]
struct Child<'a> {
    key: &'a str,
    name: &'a str,
    version: String,
    when: &'a str,
    /// What identifies it among shared Instances: its namespace and name.
    shared_as: Option<(&'a str, &'a str)>,
    needs: Vec<&'a str>,
}

impl Diagram {
    /// `find` gives an OperatorVersion by its name.
    pub fn of_package<'a>(
        root: &'a OperatorVersionSpec,
        find: impl Fn(&str) -> Option<&'a OperatorVersionSpec>,
    ) -> Result<Self, Problem> {
        let title = |spec: &OperatorVersionSpec| format!("{} {}", spec.operator.name, spec.version);
        let mut nodes = vec![Node {
            name: root.operator.name.clone(),
            package: title(root),
            ..Node::default()
        }];

        let (mut queue, mut shared) = (VecDeque::from([(0, root)]), HashMap::new());
        while let Some((parent, spec)) = queue.pop_front() {
            let children = children(spec);
            let mut places = HashMap::new();
            for child in &children {
                let new = nodes.len();
                let place = child.shared_as.map_or(new, |key| *shared.entry(key).or_insert(new));
                if place == new {
                    let spec = find(&child.version);
                    nodes.push(Node {
                        name: child.name.into(),
                        package: spec.map_or_else(|| child.version.clone(), title),
                        shared: child.shared_as.is_some(),
                        when: child.when.into(),
                        ..Node::default()
                    });
                    queue.extend(spec.map(|spec| (place, spec)));
                }
                places.insert(child.key, place);
                nodes[parent].children.push(place);
            }

            for (child, place) in children.iter().zip(nodes[parent].children.clone()) {
                let needs = &mut nodes[place].needs;
                needs.extend(child.needs.iter().filter_map(|need| places.get(need)));
                needs.sort_unstable();
                needs.dedup();
            }

            if nodes.len() > MOST_NODES {
                return Err(Problem::new(format!(
                    "the package makes more than {MOST_NODES} Instances"
                ))
                .hint("draw one of its dependencies"));
            }
        }
        Ok(Self { nodes, critical_path: Vec::new() })
    }
}

fn children(spec: &OperatorVersionSpec) -> Vec<Child<'_>> {
    let declared = spec.dependencies.iter().filter(|it| !it.disabled).map(|it| Child {
        key: &it.name,
        name: &it.name,
        version: it.version_name(),
        when: &it.when,
        shared_as: it.shared.then_some((
            &it.namespace,
            if it.instance_name.is_empty() { &it.name } else { &it.instance_name },
        )),
        needs: it.needs.iter().map(String::as_str).collect(),
    });

    let mut order = task_order(spec);
    let tasks =
        spec.tasks.iter().filter(|task| task.kind == task_kind::KUDO_OPERATOR).map(|task| Child {
            key: &task.name,
            name: if task.spec.instance_name.is_empty() {
                &task.spec.package
            } else {
                &task.spec.instance_name
            },
            version: task.spec.version_name(),
            needs: order.remove(task.name.as_str()).unwrap_or_default(),
            ..Child::default()
        });
    declared.chain(tasks).collect()
}

/// For each KudoOperator task of `deploy`, the children that serial strategies put just before it.
fn task_order(spec: &OperatorVersionSpec) -> HashMap<&str, Vec<&str>> {
    let mut order = HashMap::new();
    let Some(plan) = spec.plans.get(plan_name::DEPLOY) else { return order };
    let is_child =
        |name: &&str| spec.task(name).is_some_and(|it| it.kind == task_kind::KUDO_OPERATOR);

    let mut before_phase: Vec<&str> = spec.dependencies.iter().map(|it| it.name.as_str()).collect();
    for phase in &plan.phases {
        let (mut before_step, mut last_of_phase) = (before_phase.clone(), Vec::new());
        for step in &phase.steps {
            let mut tasks: Vec<_> =
                step.tasks.iter().map(String::as_str).filter(is_child).collect();
            tasks.retain(|task| !order.contains_key(task));
            order.extend(tasks.iter().map(|&task| (task, before_step.clone())));
            if phase.strategy == "serial" && !tasks.is_empty() {
                before_step.clone_from(&tasks);
                last_of_phase.clear();
            }
            last_of_phase.extend(tasks);
        }
        if plan.strategy == "serial" && !last_of_phase.is_empty() {
            before_phase = last_of_phase;
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(name: &str, mut rest: Value) -> OperatorVersionSpec {
        rest["operator"] = json!({"name": name});
        rest["version"] = json!("1.0.0");
        serde_json::from_value(rest).unwrap()
    }

    #[test]
    fn a_shared_child_is_one_node_and_a_private_one_repeats() {
        let on =
            |name: &str, shared: bool| json!({"name": name, "resolved": "leaf", "shared": shared});
        let app = spec("app", json!({"dependencies": [on("queue", true), on("db", false)]}));
        let leaf = spec("leaf", json!({}));
        let root = spec(
            "root",
            json!({"dependencies": [{"name": "a", "resolved": "app"}, {"name": "b", "resolved": "app"}]}),
        );
        let diagram =
            Diagram::of_package(&root, |name| Some(if name == "app" { &app } else { &leaf }))
                .unwrap();
        let names: Vec<_> = diagram.nodes.iter().map(|node| &node.name).collect();
        assert_eq!(names, ["root", "a", "b", "queue", "db", "db"]);
        assert_eq!(diagram.nodes[2].children, [3, 5]);
    }

    #[test]
    fn serial_strategies_order_the_children_of_tasks() {
        let tasks = ["a", "b", "c"].map(|name| json!({"name": name, "kind": "KudoOperator"}));
        let phases = json!([
            {"steps": [{"tasks": ["a"]}, {"tasks": ["b"]}]},
            {"steps": [{"tasks": ["other"]}]},
            {"steps": [{"tasks": ["c"]}]},
        ]);
        let root = spec(
            "root",
            json!({"tasks": tasks, "plans": {"deploy": {"strategy": "serial", "phases": phases}}}),
        );
        let order = task_order(&root);
        assert_eq!((&order["b"], &order["c"]), (&vec![], &vec!["a", "b"]));
    }

    #[test]
    fn a_package_that_multiplies_without_end_is_refused() {
        let twice = spec("twice", json!({"dependencies": [{"name": "a"}, {"name": "b"}]}));
        assert!(Diagram::of_package(&twice, |_| Some(&twice)).is_err());
    }
}
