//! The inputs, in three editions. No edition changes the pods of another, though Kafka may have more.
//!
//! The saved state holds the first two, so a change to them needs `make compat SAVE=1`.

use kadenz_tests::*;

pub const HOME: &str = "compat";
pub const PLATFORM: &str = "compat-platform";
pub const NAMESPACES: [&str; 2] = [HOME, PLATFORM];

/// The released build makes revisions 1 and 2 of these, and this build makes the third.
pub const INSTALLED: usize = 1;
pub const UPDATED: usize = 2;
pub const CHANGED: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum Stack {
    Kafka,
    Chart,
    Folder,
    /// One of the two that share a queue.
    Bundle(&'static str),
}

pub const STACKS: [Stack; 5] =
    [Stack::Kafka, Stack::Chart, Stack::Folder, Stack::Bundle("shop"), Stack::Bundle("outlet")];

/// With fewer than three, the brokers' configuration would change.
fn brokers(edition: usize) -> usize {
    [4, 3, 5][edition - 1]
}

impl Stack {
    fn name(self) -> &'static str {
        match self {
            Self::Kafka => "events",
            Self::Chart => "wiki",
            Self::Folder => "site",
            Self::Bundle(name) => name,
        }
    }

    fn source(self) -> String {
        match self {
            Self::Kafka => project("operators/kafka"),
            Self::Chart | Self::Folder => format!("./{}", self.name()),
            Self::Bundle(_) => "./store".into(),
        }
    }

    fn values(self, edition: usize) -> String {
        match self {
            Self::Kafka => {
                format!(
                    "-p NODE_COUNT=1 -p CATCH_UP_SECONDS=0 -p BROKER_COUNT={}",
                    brokers(edition)
                )
            }
            Self::Chart => format!("--set edition={edition}"),
            Self::Folder => String::new(),
            Self::Bundle(_) => format!("-p EDITION={edition}"),
        }
    }

    /// `words` are a verb and its flags.
    pub fn command(self, words: &str) -> Vec<String> {
        format!("{words} --instance {} -n {HOME}", self.name()).words()
    }

    fn with_input(self, verb: &str, edition: usize) -> Vec<String> {
        [self.command(&format!("{verb} {}", self.values(edition))), vec![self.source()]].concat()
    }

    pub fn apply(self, edition: usize) -> Vec<String> {
        self.with_input("apply -o json", edition)
    }

    pub fn released_command(self, edition: usize) -> Vec<String> {
        match (self, edition) {
            (Self::Folder, _) => self.apply(edition),
            (_, INSTALLED) => self.with_input("install", edition),
            _ => self.command(&format!("update {}", self.values(edition))),
        }
    }

    #[track_caller]
    pub fn assert_is_at(self, t: &Test, edition: usize) {
        let (home, name) = (t.within(HOME), self.name());
        assert!(home.get(&format!("instance/{name}")).is_ready(), "{name} is not ready");
        match self {
            Self::Kafka => {
                assert_eq!(home.get("sts/events").at("/spec/replicas"), brokers(edition))
            }
            Self::Folder => {
                let pages = home.names("configmaps kudo.dev/instance=site");
                assert_eq!(pages, [format!("site-page-{edition}")]);
            }
            Self::Chart | Self::Bundle(_) => {
                let shown = home.get(&format!("cm/{name}")).data("edition");
                assert_eq!(shown, edition.to_string(), "{name}");
            }
        }
    }
}

/// A Deployment that reads a Secret, and so restarts if that changes.
fn reader(name: &str, secret: &str) -> String {
    deployment(name, "")
        + &format!("          envFrom:\n            - secretRef:\n                name: {secret}\n")
}

/// `password` is a template.
fn login(name: &str, password: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  password: {password}\n"
    )
}

pub fn write(t: &Test, edition: usize) {
    let page = config_map(&format!("site-page-{edition}"), "k: v");
    t.write("site/all.yaml", page + &login("site", "as-written") + &reader("site", "site"));

    let kept = r#"{{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "wiki") | b64dec | quote }}"#;
    let chart = [
        login("wiki", kept),
        login(DRAWN, "{{ randAlphaNum 20 | quote }}"),
        config_map("wiki", "edition: '{{ .Values.edition }}'"),
        reader("wiki", "wiki"),
    ];
    t.write("wiki/Chart.yaml", "apiVersion: v2\nname: wiki\nversion: 1.0.0\n");
    t.write("wiki/templates/all.yaml", chart.concat());

    let name = "'{{Name}}'";
    let server = login(name, "{{quote (randAlphaNum 20)}}") + &reader(name, name);
    for folder in ["db", "queue"] {
        t.package(folder, "", &[("server.yaml.hbs", &server)]);
    }
    let dependencies = format!(
        "dependencies:
  - {{name: db, package: ../db}}
  - {{name: queue, package: ../queue, namespace: {PLATFORM}, shared: true}}"
    );
    let front = config_map(name, "edition: '{{Params.EDITION}}'");
    t.package("store", &dependencies, &[("server.yaml.hbs", &server), ("front.yaml.hbs", &front)]);
    t.params("store", "[{name: EDITION}]");
}

/// The chart's Secret that is drawn anew for new values, as under Helm. No pod reads it.
pub const DRAWN: &str = "wiki-token";
