//! A team's stack: environments, values files, encrypted files, and helmfiles that become stacks.

mod helmfile;
mod layers;
mod platform;
mod reviews;
mod sops;
mod waves;

use kadenz_tests::*;

use crate::bundles::shop;

/// A chart whose ConfigMap `<release>` holds all its values.
const ECHO: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {values: {{ toJson .Values | quote }}}
";

pub const KEY: &str = "examples/platform.agekey";
/// Its public half.
const RECIPIENT: &str = "age1zvkyg2lqzraa2lnjvqej32nkuu0ues2s82hzrye869xeexvn73equnujwj";

fn chart(t: &Test, folder: &str, template: &str, defaults: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let about = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    t.files(
        folder,
        &[("Chart.yaml", &about), ("templates/all.yaml", template), ("values.yaml", defaults)],
    );
}

fn environment(t: &Test, name: &str, rest: &str) {
    t.write(
        &format!("shop/environments/{name}.yaml"),
        format!("apiVersion: kadenz.dev/v1\n{rest}\n"),
    );
}

/// What an [`ECHO`] chart was given.
fn values_of(config_map: &Value) -> Value {
    serde_json::from_str(&config_map.data("values")).unwrap()
}

fn use_key(t: &Test) {
    t.env("SOPS_AGE_KEY_FILE", project(KEY));
}

/// Has the real `sops` write the file.
pub fn encrypt(t: &Test, path: &str, text: &str, flags: &str) {
    t.write(path, text);
    t.run("sops", format!("encrypt --in-place --age {RECIPIENT} {flags} {path}")).ok();
}
