//! Has the `sops` program decrypt a file, through pipes, for keys other than age's.

use std::process::Command;

use kadenz_object::Problem;
use kadenz_object::yaml::{self, Kind, Node};

use super::{Source, keys, wrong_mac};
use crate::error::listed;
use crate::files;
use crate::program::{self, Limits, RunError};

/// The kinds of key that a file may name, apart from age.
const OTHER_KINDS: [&str; 7] =
    ["pgp", "kms", "gcp_kms", "azure_kv", "hc_vault", "hckms", "key_groups"];
/// The program's exit code for a wrong MAC.
const MAC_MISMATCH: i32 = 51;

/// The plain form of each of the `documents`.
pub(super) fn decrypt(
    documents: &[Node],
    metadata: &Node,
    source: Source<'_>,
) -> Result<Vec<Node>, Problem> {
    if source.host.keys.is_given() {
        let hint = "name a Secret in spec.decryption.secretRef, with the identity under a key that ends in .agekey";
        return Err(no_key(metadata, "a Stack uses only age keys").hint(hint));
    }
    if source.host.keys.is_confined() {
        return Err(no_key(metadata, "in an archive or from git, only age keys are used"));
    }

    let mut command = Command::new("sops");
    command.env_clear().envs(source.host.all());
    command.args(["--decrypt", "--input-type=yaml", "--output-type=yaml"]);
    command.args(source.is_rewritten.then_some("--ignore-mac")).arg("/dev/stdin");
    let input: Vec<_> = documents.iter().map(in_order).collect();

    let finished = match program::run(&mut command, input.join("\n---\n").into(), Limits::default())
    {
        Ok(finished) => finished,
        Err(RunError::Missing) => return Err(no_key(metadata, "the program sops is not on PATH")),
        Err(other) => return Err(no_key(metadata, &format!("sops {other}"))),
    };
    if finished.code == Some(MAC_MISMATCH) {
        return Err(wrong_mac());
    }

    let plain = yaml::documents(&finished.stdout).ok().filter(|it| it.len() == documents.len());
    let Some(mut plain) = plain.filter(|_| finished.success) else {
        return Err(no_key(
            metadata,
            "the program sops failed too, and `sops --decrypt` on the file says why",
        ));
    };
    plain.iter_mut().zip(documents).for_each(|(plain, written)| keep_lines(plain, written));
    Ok(plain)
}

/// As flow YAML. The MAC depends on the order of the keys.
fn in_order(node: &Node) -> String {
    match &node.kind {
        Kind::Scalar { text, value } if value.is_string() => yaml::quote(text),
        Kind::Scalar { value, .. } => value.to_string(),
        Kind::List(items) => {
            format!("[{}]", items.iter().map(in_order).collect::<Vec<_>>().join(", "))
        }
        Kind::Map(entries) => {
            let entry = |(key, it): &(yaml::Key, Node)| {
                format!("{}: {}", yaml::quote(&key.text), in_order(it))
            };
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
    }
}

/// Messages name the lines of the user's file, and not those of the program's output.
fn keep_lines(plain: &mut Node, written: &Node) {
    plain.line = written.line;
    if let (Kind::Map(entries), Some(others)) = (&mut plain.kind, written.as_map()) {
        entries.iter_mut().zip(others).for_each(|((key, _), (other, _))| key.line = other.line);
    }
}

fn no_key(metadata: &Node, besides: &str) -> Problem {
    let recipients = keys::recipients(metadata).iter().map(|it| files::field(it, "recipient"));
    let is_used =
        |kind: &&str| metadata.get(kind).and_then(Node::as_list).is_some_and(|it| !it.is_empty());
    let wanted = listed(recipients.chain(OTHER_KINDS.into_iter().filter(is_used)));

    Problem::new(format!("it is encrypted for {wanted}, and no key of yours opens it; {besides}"))
        .at_line(metadata.line)
        .hint("set SOPS_AGE_KEY_FILE or SOPS_AGE_KEY for an age key; any other kind needs `sops`")
}
