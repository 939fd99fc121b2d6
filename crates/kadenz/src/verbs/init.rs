//! `kadenz init`: the CRDs, and a controller inside the cluster.

use std::time::Duration;

use kadenz_api::names::{self, SYSTEM_NAMESPACE};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds::{self, State};
use kadenz_object::Problem;
use kadenz_package::repository::Config;
use serde_json::{Value, json};

use crate::failure::{self, Exit, Failure, Result};
use crate::global::{self, Global};
use crate::output::{self, Format};
use crate::setup::manifests::{self, Controller, Scope};
use crate::setup::{self, verify};

const CONTROLLER_FLAGS: [&str; 6] =
    ["image", "image_pull_policy", "service_account", "multi_tenant", "watch_namespace", "shard"];
const NO_IMAGE: &str = "no image is published: build one with `make image`, push it where the nodes can pull it, and pass \
    --image NAME. Other verbs need no controller; `init --crd-only` is enough for them";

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

    /// Make every Instance name a service account, and let namespace editors make Instances
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    multi_tenant: Option<bool>,

    /// Serve only this namespace; may be repeated
    #[arg(long, value_name = "NAME", value_parser = global::namespace)]
    watch_namespace: Vec<String>,

    /// Serve only the trees whose root has this value in the label kadenz.dev/shard
    #[arg(long, value_name = "NAME", value_parser = shard)]
    shard: Option<String>,

    /// Install only the CRDs
    #[arg(long, conflicts_with_all = ["multi_tenant", "watch_namespace", "shard"])]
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
        if self.dry_run && (self.crd_only || !self.upgrade) {
            let controller = (!self.crd_only).then(|| self.settings(None)).transpose()?;
            return self.print(controller.as_ref(), &[]);
        }
        let (connection, deadline) = global.connect_within(self.timeout).await?;
        if self.verify {
            return self.verify(&connection).await;
        }
        if !self.remove {
            kadenz_cluster::check_supported(&connection.version().await?.git_version)?;
        }
        if self.crd_only {
            let found = crds::ensure(&connection).await?;
            output::note(match found {
                State::Missing => "installed the CRDs",
                State::Older => "upgraded the CRDs",
                _ => "the CRDs are up to date",
            });
            return self.print(None, &[]);
        }
        setup::refuse_kudo(&connection).await?;
        if self.remove {
            return setup::remove::run(&connection, self.named_scope().as_ref(), deadline).await;
        }
        let installed = setup::installed(&connection).await?;
        let (controller, others) = self.choose(installed)?;
        if !self.dry_run {
            let waits = self.wait.unwrap_or(!(self.no_wait || global.is_kudo()));
            setup::install::run(&connection, &controller, &others, waits.then_some(deadline))
                .await?;
        }
        self.print(Some(&controller), &others)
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

    /// The flags, over the settings of the controller that is installed.
    fn settings(&self, installed: Option<&Controller>) -> Result<Controller> {
        let choose = |flag: &Option<String>, kept: fn(&Controller) -> &String| {
            flag.as_ref().or(installed.map(kept)).cloned()
        };
        let image = choose(&self.image, |it| &it.image);
        Ok(Controller {
            scope: self.named_scope().unwrap_or_default(),
            image: image
                .ok_or_else(|| Failure::usage("the controller needs an image").hint(NO_IMAGE))?,
            pull_policy: choose(&self.image_pull_policy, |it| &it.pull_policy)
                .unwrap_or("IfNotPresent".into()),
            account: choose(&self.service_account, |it| &it.account)
                .unwrap_or(manifests::NAME.into()),
            multi_tenant: self
                .multi_tenant
                .or(installed.map(|it| it.multi_tenant))
                .unwrap_or(false),
        })
    }

    /// The controller to install, and those of other scopes.
    fn choose(&self, installed: Vec<Controller>) -> Result<(Controller, Vec<Controller>)> {
        let scope = self.named_scope().unwrap_or_default();
        let (same, others): (Vec<_>, Vec<_>) =
            installed.into_iter().partition(|it| it.scope == scope);
        if let Some(other) = others.iter().find(|other| other.scope.overlaps(&scope)) {
            return Err(Failure::usage(format!(
                "{} already serves some of these Instances",
                other.scope.name()
            ))
            .hint(
                "repeat its --shard and --watch-namespace to upgrade it, or to --remove it first",
            ));
        }
        let controller = self.settings(same.first())?;
        if !self.upgrade && same.first().is_some_and(|installed| *installed != controller) {
            return Err(Failure::usage(format!(
                "{} is installed with other settings",
                scope.name()
            ))
            .hint("add --upgrade to change it"));
        }
        if self.multi_tenant.is_none()
            && same.is_empty()
            && others.iter().any(|other| other.multi_tenant)
        {
            return Err(Failure::usage(
                "another controller is multi-tenant, and this one would let its tenants out",
            )
            .hint(
                "add --multi-tenant; or --multi-tenant=false, which also deletes the edit role",
            ));
        }
        Ok((controller, others))
    }

    fn print(&self, controller: Option<&Controller>, others: &[Controller]) -> Result {
        let mut objects: Vec<Value> = kadenz_api::crds();
        objects.extend(controller.into_iter().flat_map(Controller::objects));
        if controller.is_some_and(|it| it.multi_tenant) && others.iter().all(|it| it.multi_tenant) {
            objects.push(manifests::edit_role());
        }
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

    async fn verify(&self, connection: &Connection) -> Result {
        let mut problems = verify::definitions(connection).await?;
        problems.extend(
            setup::refuse_kudo(connection).await.err().into_iter().flat_map(|it| it.problems),
        );
        if !self.crd_only {
            let installed = setup::installed(connection).await?;
            let scope = self.named_scope();
            let chosen =
                installed.iter().filter(|it| scope.as_ref().is_none_or(|scope| it.scope == *scope));
            let wanted = chosen
                .map(|it| Ok(Controller { scope: it.scope.clone(), ..self.settings(Some(it))? }));
            let wanted = wanted.collect::<Result<Vec<_>>>()?;
            if wanted.is_empty() {
                let hint = "install one with `kadenz init --image NAME`, or check only the CRDs with --crd-only";
                problems.push(Problem::new("no such controller is installed").hint(hint));
            } else {
                problems.extend(verify::controllers(connection, &wanted, &installed).await?);
            }
        }
        if !problems.is_empty() {
            return Err(Failure::new(Exit::Failed, problems));
        }
        output::line("The installation is in order.");
        Ok(())
    }
}

fn image(text: &str) -> Result<String, String> {
    let is_valid = !text.is_empty()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    is_valid
        .then(|| text.into())
        .ok_or_else(|| "expected an image such as registry.example.org/kadenz:0.1.0".into())
}

/// A shard is the value of a label.
fn shard(text: &str) -> Result<String, String> {
    let as_name = text.to_ascii_lowercase().replace(['_', '.'], "-");
    let checked = names::check_namespace_name(&as_name).map(|()| text.into());
    checked.map_err(|_| "expected up to 63 letters, digits, '-', '_' and '.', that start and end with a letter or digit".into())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn args(flags: &str) -> Args {
        Line::parse_from(["init"].into_iter().chain(flags.split_whitespace())).args
    }

    #[test]
    fn an_upgrade_keeps_the_settings_that_it_does_not_name() {
        let installed =
            args("-i a:1 --multi-tenant --kudo-image-pull-policy Never").settings(None).unwrap();
        let (upgraded, _) =
            args("--upgrade --kudo-image a:2").choose(vec![installed.clone()]).unwrap();
        assert_eq!(upgraded, Controller { image: "a:2".into(), ..installed });
    }

    #[test]
    fn changes_that_would_surprise_are_refused() {
        let installed = args("-i a:1 --multi-tenant").settings(None).unwrap();
        for (flags, refusal) in [
            ("-i a:2", "other settings"),
            ("-i a:1 --multi-tenant --watch-namespace shop", "already serves"),
            ("-i a:1 --shard blue", "multi-tenant"),
            ("--shard blue", "needs an image"),
        ] {
            let failure = args(flags).choose(vec![installed.clone()]).unwrap_err();
            assert!(failure.to_string().contains(refusal), "{flags}: {failure}");
        }
        assert!(args("-i a:1").choose(vec![installed]).is_ok());
    }
}
