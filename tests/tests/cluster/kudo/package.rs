//! A KUDO package under construction, which becomes a folder or hand-written resources.

use std::collections::BTreeMap;

use kadenz_tests::*;

#[derive(Clone, Default)]
pub struct Package {
    name: String,
    version: String,
    parameters: Vec<String>,
    tasks: BTreeMap<String, Value>,
    plans: BTreeMap<String, Value>,
    templates: BTreeMap<String, String>,
}

impl Package {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }.version("1.0.0")
    }

    pub fn version(self, version: &str) -> Self {
        Self { version: version.into(), ..self }
    }

    /// `fields` is the inside of a YAML flow map. An earlier parameter of that name is replaced.
    pub fn parameter(mut self, name: &str, fields: &str) -> Self {
        let start = format!("{{name: {name},");
        self.parameters.retain(|other| !other.starts_with(&start));
        self.parameters.push(format!("{start} {fields}}}"));
        self
    }

    pub fn template(mut self, file: &str, text: &str) -> Self {
        self.templates.insert(file.into(), text.into());
        self
    }

    /// `spec` is the inside of a YAML flow map.
    pub fn task(mut self, name: &str, kind: &str, spec: &str) -> Self {
        let spec = yaml(&format!("{{{spec}}}")).remove(0);
        self.tasks.insert(name.into(), json!({"name": name, "kind": kind, "spec": spec}));
        self
    }

    /// An Apply task, and its template of the same name.
    pub fn apply(self, name: &str, text: &str) -> Self {
        let file = format!("{name}.yaml");
        self.template(&file, text).task(name, "Apply", &format!("resources: [{file}]"))
    }

    /// A task that installs the package in the folder `name`, beside this one.
    pub fn child(self, name: &str, parameter_file: &str) -> Self {
        let file = format!("{name}-params.yaml");
        let spec = format!("package: ../{name}, parameterFile: {file}");
        self.template(&file, parameter_file).task(name, "KudoOperator", &spec)
    }

    /// One serial phase, `main`. In `a b+c`, step `a` runs task `a`, then step `b` runs `b` and `c`.
    pub fn plan(self, name: &str, steps: &str) -> Self {
        let steps = steps.split_whitespace().map(|step| {
            let tasks: Vec<_> = step.split('+').collect();
            json!({"name": tasks[0], "tasks": tasks})
        });
        let phase = json!({"name": "main", "strategy": "serial", "steps": Vec::from_iter(steps)});
        self.raw_plan(name, json!({"strategy": "serial", "phases": [phase]}))
    }

    pub fn raw_plan(mut self, name: &str, plan: impl Documents) -> Self {
        self.plans.insert(name.into(), yaml(&plan.source()).remove(0));
        self
    }

    pub fn deploy(self, steps: &str) -> Self {
        self.plan("deploy", steps)
    }

    /// Writes the folder that has the package's name.
    pub fn write(self, t: &Test) -> Self {
        let Self { name, version, .. } = &self;
        let (tasks, plans) = (json!(Vec::from_iter(self.tasks.values())), json!(self.plans));
        let operator = format!(
            "apiVersion: kudo.dev/v1beta1\nname: {name}\noperatorVersion: {version}\n\
             kubernetesVersion: 1.16.0\ntasks: {tasks}\nplans: {plans}\n"
        );
        let parameters = format!("parameters: [{}]\n", self.parameters.join(", "));
        t.files(name, &[("operator.yaml", &operator), ("params.yaml", &parameters)]);
        for (file, text) in &self.templates {
            t.write(&format!("{name}/templates/{file}"), text);
        }
        self
    }

    /// Applies an Operator and an OperatorVersion with kubectl.
    pub fn publish(self, t: &Test) -> Self {
        let Self { name, version, .. } = &self;
        let spec = json!({
            "operator": {"name": name, "kind": "Operator"},
            "version": version,
            "parameters": yaml(&format!("[{}]", self.parameters.join(", "))).remove(0),
            "tasks": Vec::from_iter(self.tasks.values()),
            "plans": self.plans,
            "templates": self.templates,
        });
        let resource = |kind: &str, name: &str, spec: Value| json!({"apiVersion": "kudo.dev/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let operator = resource("Operator", name, json!({"kubernetesVersion": "1.16.0"}));
        let version = resource("OperatorVersion", &format!("{name}-{version}"), spec);
        t.write("published.yaml", format!("---\n{operator}\n---\n{version}\n"));
        t.kubectl("apply -f published.yaml").ok();
        self
    }
}
