//! `kadenz diagnostics collect`: a tree's objects, events and logs, in a folder that can be shared.
//!
//! Everything is read before anything is written, so that every secret is known by then.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::{AsyncReadExt, StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::{Connection, explain};
use kadenz_cluster::{objects, store};
use kadenz_object::{Target, id_of, pods, text};
use kube::Api;
use kube::api::LogParams;
use serde_json::{Value, json};

use super::why::Inquiry;
use crate::failure::{self, Failure, Result};
use crate::global::{self, Global, InstanceArg};
use crate::inspect::scrub::Scrubber;
use crate::inspect::{self, Evidence};
use crate::output::{self, Format};
use crate::setup::manifests::CONTROLLER_SELECTOR;
use crate::tree::fetch;

const AT_ONCE: usize = 8;
const LOG_LINES: i64 = 20_000;
const LOG_BYTES: i64 = 16 << 20;
const LOG_TIMEOUT: Duration = Duration::from_secs(60);

/// Gather what is needed to report a problem
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Collect(Collect),
}

/// Write a tree's objects, events and logs to a new folder, with secrets redacted
#[derive(Debug, clap::Args)]
struct Collect {
    #[command(flatten)]
    instance: InstanceArg,

    /// The folder to make
    #[arg(short = 'O', long, value_name = "DIR", default_value = "diag")]
    output_directory: PathBuf,

    /// Only log lines newer than this, as in 1h
    #[arg(long, value_name = "TIME", value_parser = global::duration)]
    log_since: Option<Duration>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let Command::Collect(args) = self.command;
        let folder = &args.output_directory;
        if folder.symlink_metadata().is_ok() {
            return Err(Failure::usage(format!("{} already exists", folder.display()))
                .hint("name a new folder with -O"));
        }
        let connection = global.connect().await?;
        let tree = fetch::tree(&connection, args.instance.name()).await?;
        let mut found = Collection::default();
        for instance in tree.instances() {
            found.add_instance(&connection, Instance::clone(instance)).await;
        }
        found.add_controllers(&connection).await;
        let scrubber = found.scrubber(&connection).await;

        let draft = Draft::beside(folder)?;
        let server = connection.version().await?.git_version;
        draft.write(
            "version.yaml",
            &Format::Yaml
                .render(&json!({"kadenz": super::version::report(), "kubernetes": server}))?,
        )?;
        draft.write("status.txt", &scrubber.text(&super::status::text(&tree, false)))?;
        if scrubber.is_blind {
            failure::warn(
                "some Secrets could not be read, so their values cannot be recognised: logs, events and the content of objects are left out",
            );
        } else {
            draft.write(
                "why.txt",
                &scrubber.text(&Inquiry::new(&connection).answer(global, &tree, false).await),
            )?;
            found.write_events(&connection, &scrubber, &draft).await?;
            found.write_logs(&connection, args.log_since, &scrubber, &draft).await?;
        }
        let count = found.objects.len();
        for (id, object) in found.objects {
            draft.write(
                &(file_stem(&id) + ".yaml"),
                &Format::Yaml.render(&scrubber.object(object))?,
            )?;
        }
        if !found.gaps.is_empty() {
            draft.write("errors.txt", &scrubber.text(&(found.gaps.join("\n") + "\n")))?;
            failure::warn(format!("{} requests failed; errors.txt lists them", found.gaps.len()));
        }
        draft.finish(folder)?;
        output::line(format!(
            "Wrote {count} objects to {}. Known secrets are redacted; read it before you share it.",
            folder.display()
        ));
        Ok(())
    }
}

#[derive(Default)]
struct Collection {
    objects: BTreeMap<ObjectId, Value>,
    /// Secrets whose values may have been copied elsewhere. They are read, and not written.
    secrets: BTreeSet<ObjectId>,
    gaps: Vec<String>,
    lacks_inventory: bool,
}

impl Collection {
    async fn add_instance(&mut self, connection: &Connection, mut instance: Instance) {
        if let Err(error) = store::hydrate(connection, &mut instance).await {
            self.gaps.push(format!("cannot read the inventory of {}: {error}", instance.name()));
            self.lacks_inventory = true;
        }
        let status = instance.status.clone().unwrap_or_default();
        let sources = instance
            .spec
            .parameters_from
            .iter()
            .flat_map(|it| [&it.secret_ref, &it.secret_key_ref]);
        let names = sources.flatten().map(|source| &source.name).chain([&status.outputs_secret]);
        let secret = |name: &String| ObjectId::new("", "Secret", instance.namespace_name(), name);
        self.secrets.extend(names.filter(|name| !name.is_empty()).map(secret));

        let (namespace, name) = instance.version_key();
        let version =
            Target::new(ObjectId::new("kudo.dev", "OperatorVersion", namespace, name), "v1beta1");
        let targets: Vec<_> = status.inventory.iter().map(Target::of).chain([version]).collect();
        let reads = stream::iter(&targets).map(|target| Evidence::gather(connection, target));
        for (target, evidence) in
            targets.iter().zip(reads.buffered(AT_ONCE).collect::<Vec<_>>().await)
        {
            if target.id.is("", "Secret") {
                self.secrets.insert(target.id.clone());
            }
            self.gaps.extend(evidence.gaps);
            evidence
                .object
                .into_iter()
                .chain(evidence.pods)
                .chain(evidence.claims)
                .for_each(|it| self.add(it));
        }
        self.add(json!(instance));
    }

    async fn add_controllers(&mut self, connection: &Connection) {
        for (api_version, kind) in [("apps/v1", "Deployment"), ("v1", "Pod")] {
            match objects::list(
                connection,
                api_version,
                kind,
                SYSTEM_NAMESPACE,
                CONTROLLER_SELECTOR,
            )
            .await
            {
                Ok(all) => all.into_iter().for_each(|object| self.add(object)),
                Err(error) => self.gaps.push(format!("cannot look for controllers: {error}")),
            }
        }
    }

    fn add(&mut self, object: Value) {
        let as_workload = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": object["metadata"], "spec": {"template": object}});
        let used =
            pods::config_references(if object["kind"] == "Pod" { &as_workload } else { &object });
        self.secrets.extend(used.into_iter().filter(|id| id.kind == "Secret"));
        self.objects.insert(id_of(&object), object);
    }

    async fn scrubber(&mut self, connection: &Connection) -> Scrubber {
        let mut scrubber = Scrubber::default();
        scrubber.is_blind = self.lacks_inventory;
        self.objects.values().for_each(|object| scrubber.learn(object));
        for id in self.secrets.iter().filter(|id| !self.objects.contains_key(id)) {
            match objects::get(connection, &Target::new(id.clone(), "v1")).await {
                Ok(secret) => secret.iter().for_each(|secret| scrubber.learn(secret)),
                Err(error) => {
                    self.gaps.push(format!("cannot read {id:#}: {error}"));
                    scrubber.is_blind = true;
                }
            }
        }
        scrubber
    }

    async fn write_events(
        &mut self,
        connection: &Connection,
        scrubber: &Scrubber,
        draft: &Draft,
    ) -> Result {
        let uids: BTreeSet<_> = self.objects.values().map(|it| text(it, "/metadata/uid")).collect();
        let namespaces: BTreeSet<_> = self.objects.keys().map(|id| &id.namespace).collect();
        for namespace in namespaces.into_iter().filter(|name| !name.is_empty()) {
            let events = inspect::events(connection, namespace).await;
            let events = events.map_err(|gap| self.gaps.push(gap)).unwrap_or_default().into_iter();
            let ours = events.filter(|event| uids.contains(text(event, "/involvedObject/uid")));
            let ours: Vec<_> = ours.map(|event| scrubber.object(event)).collect();
            draft
                .write(&format!("{}/events.yaml", safe(namespace)), &Format::Yaml.render(&ours)?)?;
        }
        Ok(())
    }

    async fn write_logs(
        &mut self,
        connection: &Connection,
        since: Option<Duration>,
        scrubber: &Scrubber,
        draft: &Draft,
    ) -> Result {
        let mut wanted = Vec::new();
        for (id, pod) in self.objects.iter().filter(|(id, _)| id.is("", "Pod")) {
            for container in inspect::containers(pod) {
                let has_run = [
                    container["state"]["waiting"].is_null(),
                    !container["lastState"]["terminated"].is_null(),
                ];
                let runs = [false, true].into_iter().zip(has_run).filter(|(_, has_run)| *has_run);
                wanted.extend(runs.map(|(previous, _)| (id, text(container, "/name"), previous)));
            }
        }
        let read = |(id, container, previous)| async move {
            let log =
                tokio::time::timeout(LOG_TIMEOUT, log(connection, id, container, previous, since))
                    .await;
            let file = format!(
                "{}.{}{}.log",
                file_stem(id),
                safe(container),
                if previous { ".previous" } else { "" }
            );
            (file, log.unwrap_or_else(|_| Err("no answer".into())))
        };
        let mut logs = stream::iter(wanted).map(read).buffered(AT_ONCE);
        while let Some((file, log)) = logs.next().await {
            match log {
                Ok(log) => draft.write(&file, &scrubber.text(&log))?,
                Err(cause) => self.gaps.push(format!("cannot read {file}: {cause}")),
            }
        }
        Ok(())
    }
}

async fn log(
    connection: &Connection,
    pod: &ObjectId,
    container: &str,
    previous: bool,
    since: Option<Duration>,
) -> Result<String, String> {
    let params = LogParams {
        container: Some(container.into()),
        previous,
        since_seconds: since
            .and_then(|time| time.as_secs().try_into().ok())
            .filter(|seconds| *seconds > 0),
        tail_lines: Some(LOG_LINES),
        limit_bytes: Some(LOG_BYTES),
        timestamps: true,
        ..LogParams::default()
    };
    let api = Api::<Pod>::namespaced(connection.client.clone(), &pod.namespace);
    let stream = api.log_stream(&pod.name, &params).await.map_err(|error| explain(&error))?;
    let mut bytes = Vec::new();
    std::pin::pin!(stream).read_to_end(&mut bytes).await.map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Such as `shop/deployment.apps/web`.
fn file_stem(id: &ObjectId) -> String {
    let namespace = if id.namespace.is_empty() { "_cluster".into() } else { safe(&id.namespace) };
    let kind = format!("{}.{}", id.kind.to_lowercase(), id.group);
    format!("{namespace}/{}/{}", safe(kind.trim_end_matches('.')), safe(&id.name))
}

/// A name as one short component of a path. Different names stay different.
fn safe(name: &str) -> String {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    if name.len() <= 120 && !name.starts_with('.') && name.chars().all(is_plain) {
        return name.into();
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let start: String =
        name.chars().take(100).map(|c| if is_plain(c) && c != '.' { c } else { '_' }).collect();
    format!("{start}_{:016x}", hasher.finish())
}

/// A folder that only its owner reads, and that takes its name once it is complete.
struct Draft(tempfile::TempDir);

impl Draft {
    fn beside(folder: &Path) -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let parent =
            folder.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let made = std::fs::create_dir_all(parent).and_then(|()| {
            tempfile::Builder::new()
                .prefix(".diag-")
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(parent)
        });
        made.map(Self).map_err(|error| Failure::io("write to", parent, error))
    }

    fn write(&self, file: &str, text: &str) -> Result {
        let path = self.0.path().join(file);
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.and_then(|()| std::fs::write(&path, text))
            .map_err(|error| Failure::io("write", &path, error))
    }

    fn finish(self, folder: &Path) -> Result {
        std::fs::rename(self.0.path(), folder).map_err(|error| Failure::io("make", folder, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_is_one_component_of_its_own() {
        let names = ["web.v1", "..", "a/b", "a:b", &"x".repeat(253), &"x".repeat(252)];
        let files: BTreeSet<_> = names.iter().map(|name| safe(name)).collect();
        assert_eq!(files.len(), names.len());
        assert!(files.contains("web.v1"));
        assert!(
            files.iter().all(|it| it.len() <= 120 && !it.contains('/') && !it.starts_with('.'))
        );
    }
}
