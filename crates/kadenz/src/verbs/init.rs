//! `kadenz init`: the CRDs, and a controller inside the cluster.

use std::time::Duration;

use kadenz_api::ObjectId;
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_cluster::crds::State;
use kadenz_fetch::Prefix;
use kadenz_ops::Connection;
use kadenz_ops::setup::{self, Event, Installation, Scope, Settings, SetupError};
use kadenz_package::repository::Config;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::failure::{self, Exit, Failure, Result};
use crate::format::Format;
use crate::global::{self, Global};
use crate::output;

const CONTROLLER_FLAGS: [&str; 7] = [
    "image",
    "image_pull_policy",
    "service_account",
    "multi_tenant",
    "allow_source",
    "watch_namespace",
    "shard",
];

/// Install, check or remove the CRDs and a controller in the cluster
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The controller's image, built with `make image`
    #[arg(short, long, alias = "kudo-image", value_name = "NAME", value_parser = image)]
    image: Option<String>,

    /// When nodes pull the image [default: IfNotPresent]
    #[arg(long, alias = "kudo-image-pull-policy", value_name = "POLICY")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,

    /// Run as this existing account of kadenz-system, not as a new cluster-admin
    #[arg(long, value_name = "NAME", value_parser = global::instance_name)]
    service_account: Option<String>,

    /// Make every Instance and Stack name a service account, and let namespace editors make them
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    multi_tenant: Option<bool>,

    /// Let Stacks fetch only from this host or URL; repeat it for several, or give "" to clear the list
    #[arg(long, value_name = "ADDRESS", value_parser = allowed_source)]
    allow_source: Option<Vec<String>>,

    /// Serve only this namespace; may be repeated
    #[arg(long, value_name = "NAME", value_parser = global::namespace)]
    watch_namespace: Vec<String>,

    /// Serve only the trees whose root has this value in the label kadenz.dev/shard
    #[arg(long, value_name = "NAME", value_parser = crate::global::instance_name)]
    shard: Option<String>,

    /// Install only the CRDs
    #[arg(long, conflicts_with_all = ["multi_tenant", "allow_source", "watch_namespace", "shard"])]
    crd_only: bool,

    /// Set up only the home folder
    #[arg(short, long, conflicts_with_all = CONTROLLER_FLAGS, conflicts_with_all = ["crd_only", "verify", "remove", "upgrade", "output"])]
    client_only: bool,

    /// Change a controller that is installed; settings that are not given stay
    #[arg(long)]
    upgrade: bool,

    /// Check the installation, and change nothing
    #[arg(long, conflicts_with_all = ["upgrade", "remove", "dry_run", "output"])]
    verify: bool,

    /// Remove all controllers, or that of --shard and --watch-namespace; workloads keep running
    #[arg(long, conflicts_with_all = ["upgrade", "crd_only", "dry_run", "output"])]
    remove: bool,

    /// Print the objects and change nothing; without --upgrade it needs no cluster
    #[arg(long)]
    dry_run: bool,

    /// Print the objects in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    /// Wait until the controller is ready, which is the default except as `kubectl kudo`
    #[arg(short, long, conflicts_with = "no_wait")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    wait: Option<bool>,

    /// Do not wait for the controller
    #[arg(long)]
    no_wait: bool,

    /// How long the whole command may take, in seconds or as in 5m
    #[arg(long, alias = "wait-timeout", value_name = "TIME", default_value = "10m")]
    #[arg(value_parser = global::duration)]
    timeout: Duration,

    #[arg(long, hide = true)]
    version: Option<String>,

    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    unsafe_self_signed_webhook_ca: Option<bool>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        self.warn_of_obsolete_flags(global);
        if self.client_only {
            return self.set_up_home(global);
        }
        if self.dry_run && self.crd_only {
            return self.print(&setup::all_crds());
        }
        if self.dry_run && !self.upgrade {
            return self.print(&Installation::fresh(&self.settings())?.objects());
        }

        let (connection, deadline) = global.connect_within(self.timeout).await?;
        if self.verify {
            self.verify(&connection).await
        } else if self.remove {
            self.remove(&connection, deadline).await
        } else if self.crd_only {
            self.install_crds(&connection).await
        } else if self.dry_run {
            self.print(&setup::plan(&connection, &self.settings()).await?.objects())
        } else {
            let waits = self.wait.unwrap_or(!(self.no_wait || global.is_kudo()));
            let (settings, wait_until) = (self.settings(), waits.then_some(deadline));
            self.print(&setup::install(&connection, &settings, wait_until, &show).await?.objects())
        }
    }

    fn warn_of_obsolete_flags(&self, global: &Global) {
        for (flag, value) in [
            ("--image", &self.image),
            ("--image-pull-policy", &self.image_pull_policy),
            ("--service-account", &self.service_account),
        ] {
            if self.crd_only && value.is_some() {
                failure::obsolete(flag, "--crd-only installs no controller");
            }
        }

        if self.version.is_some() {
            failure::obsolete("--version", "--image names the release to run");
        }
        if self.unsafe_self_signed_webhook_ca.is_some() {
            failure::obsolete("--unsafe-self-signed-webhook-ca", "there is no webhook");
        }
        if global.namespace.as_ref().is_some_and(|name| name != SYSTEM_NAMESPACE) && !self.crd_only
        {
            failure::obsolete(
                "--namespace",
                "controllers run in kadenz-system; --watch-namespace narrows what one serves",
            );
        }
    }

    fn set_up_home(&self, global: &Global) -> Result {
        let home = global.home()?;
        if self.dry_run {
            output::note(format!("would set up {}", home.display()));
            return Ok(());
        }
        if !home.join("repository/repositories.yaml").exists() {
            Config::update(&home, |_| Ok(()))?;
        }
        output::note(format!("{} is set up", home.display()));
        Ok(())
    }

    fn named_scope(&self) -> Option<Scope> {
        let mut scope =
            Scope { namespaces: self.watch_namespace.clone(), shard: self.shard.clone() };
        scope.namespaces.sort();
        scope.namespaces.dedup();
        (scope != Scope::default()).then_some(scope)
    }

    fn settings(&self) -> Settings {
        Settings {
            scope: self.named_scope(),
            image: self.image.clone(),
            pull_policy: self.image_pull_policy.clone(),
            account: self.service_account.clone(),
            multi_tenant: self.multi_tenant,
            allowed_sources: self
                .allow_source
                .as_ref()
                .map(|all| all.iter().filter(|it| !it.is_empty()).cloned().collect()),
            upgrade: self.upgrade,
        }
    }

    fn print(&self, objects: &[Value]) -> Result {
        match self.output.or(self.dry_run.then_some(Format::Yaml)) {
            Some(Format::Json) => {
                Format::Json.print(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
            }
            Some(Format::Yaml) => {
                let documents = objects.iter().map(|object| Format::Yaml.render(object));
                output::write(documents.collect::<Result<Vec<_>>>()?.join("---\n"));
                Ok(())
            }
            None => Ok(()),
        }
    }

    async fn install_crds(&self, connection: &Connection) -> Result {
        output::note(match setup::install_crds(connection).await? {
            State::Missing => "installed the CRDs",
            State::Older => "upgraded the CRDs",
            _ => "the CRDs are up to date",
        });
        self.print(&setup::all_crds())
    }

    async fn remove(&self, connection: &Connection, deadline: Instant) -> Result {
        let released =
            setup::remove(connection, self.named_scope().as_ref(), deadline, &show).await?;
        output::note(format!(
            "released the finalizer of {released} Instances; they and their workloads keep running"
        ));
        Ok(())
    }

    async fn verify(&self, connection: &Connection) -> Result {
        let problems = match self.crd_only {
            true => setup::verify_crds(connection).await?,
            false => setup::verify(connection, &self.settings()).await?,
        };
        if !problems.is_empty() {
            return Err(Failure::new(Exit::Failed, problems));
        }
        output::line("The installation is in order.");
        Ok(())
    }
}

fn show(event: Event) {
    match event {
        Event::Applied(id) => output::note(format!("applied {id:#}")),
        Event::Deleted(id) => output::note(format!("deleted {id:#}")),
        Event::Waiting { controller, reason } => {
            output::note(output::clean_line(&format!("{controller}: {reason}")));
        }
        Event::Ready { controller } => output::note(format!("{controller} is ready")),
        Event::NothingToRemove => output::note("no such controller is installed"),

        Event::EditRoleAwaitsController { controller } => {
            failure::warn(format!(
                "the edit role is left out until {controller} is multi-tenant too"
            ));
        }
        Event::EditRoleAwaitsPods => failure::warn(
            "the edit role is left out while pods run that are not multi-tenant; run this again once they are gone",
        ),
        Event::DeletionCutShort(ObjectId { namespace, name, .. }) => failure::warn(format!(
            "{namespace}/{name} was being deleted; `kadenz gc -n {namespace}` lists what it left"
        )),
    }
}

impl From<SetupError> for Failure {
    fn from(error: SetupError) -> Self {
        Self::new(error.kind().into(), error.problems())
    }
}

fn allowed_source(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Ok(String::new()) } else { text.parse().map(|it: Prefix| it.to_string()) }
}

fn image(text: &str) -> Result<String, String> {
    let is_valid = !text.is_empty()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    is_valid
        .then(|| text.into())
        .ok_or_else(|| "expected an image such as registry.example.org/kadenz:0.1.0".into())
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use kadenz_ops::setup::Controller;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn choose(flags: &str, installed: Option<&Controller>) -> Result<Controller> {
        let args = Line::parse_from(["init"].into_iter().chain(flags.split_whitespace())).args;
        let installed = installed.into_iter().cloned().collect();
        Ok(Installation::beside(&args.settings(), installed)?.controller)
    }

    #[test]
    fn an_upgrade_keeps_the_settings_that_it_does_not_name() {
        let installed =
            choose("-i a:1 --multi-tenant --kudo-image-pull-policy Never", None).unwrap();
        let upgraded = choose("--upgrade --kudo-image a:2", Some(&installed)).unwrap();
        assert_eq!(upgraded, Controller { image: "a:2".into(), ..installed });
    }

    #[test]
    fn a_shard_that_the_controller_would_refuse_is_refused() {
        assert!(Line::try_parse_from(["init", "--shard", "eu-1"]).is_ok());
        assert!(Line::try_parse_from(["init", "--shard", "EU_1"]).is_err());
    }

    #[test]
    fn changes_that_would_surprise_are_refused() {
        let installed = choose("-i a:1 --multi-tenant", None).unwrap();
        for (flags, refusal) in [
            ("-i a:2", "other settings"),
            ("-i a:1 --multi-tenant --watch-namespace shop", "already serves"),
            ("-i a:1 --shard blue", "multi-tenant"),
            ("--shard blue", "needs an image"),
        ] {
            let failure = choose(flags, Some(&installed)).unwrap_err();
            assert!(failure.to_string().contains(refusal), "{flags}: {failure}");
        }
        assert!(choose("-i a:1", Some(&installed)).is_ok());
    }
}
