//! Files that SOPS has encrypted. Their encrypted leaves are secret, and no others.
//!
//! age keys are used here, and any other kind through the `sops` program. Plain text stays in
//! memory, and no message quotes it.

mod keys;
mod leaf;
pub(crate) mod objects;
mod program;

use kadenz_object::leaves::{self, Pointers};
use kadenz_object::yaml::{Kind, Node};
use kadenz_object::{Problem, hash, yaml};
use ring::digest::{Context, SHA256, SHA512, digest};

pub(crate) use self::keys::identities_in;
use self::leaf::{DataKey, MARK};
use crate::HostEnv;

/// The top-level key of SOPS's own data.
const METADATA: &str = "sops";

/// One document of a file, decrypted if it was encrypted.
pub struct Document {
    pub node: Node,
    /// The leaves that were encrypted.
    pub secret: Pointers,
    /// See [`Layer::salt`](kadenz_object::leaves::Layer::salt).
    pub salt: String,
}

impl Document {
    /// The texts of the leaves that were encrypted.
    pub(crate) fn secret_texts(&self) -> Vec<String> {
        let value = self.node.to_value();
        self.secret.iter().filter_map(|at| value.pointer(at)).map(leaves::text).collect()
    }
}

/// What a file is opened with, and whether it is as SOPS wrote it.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub host: &'a HostEnv,
    /// Kustomize has changed it since, so its MAC cannot match.
    pub is_rewritten: bool,
}

/// Whether `text` may hold anything that SOPS encrypted.
pub(crate) fn has_ciphertext(text: &str) -> bool {
    text.contains(MARK)
}

/// Whether a file is one of age identities, as `age-keygen` writes them.
pub(crate) fn is_key_file(content: &[u8]) -> bool {
    content.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"AGE-SECRET-KEY-"))
}

/// The one document of a values or parameter file.
pub fn document(bytes: &[u8], host: &HostEnv) -> Result<Document, Problem> {
    let source = Source { host, is_rewritten: false };
    let text = yaml::decode(bytes)?;
    let decrypted = decrypt(vec![yaml::document(&text)?], source)?.pop();
    decrypted.ok_or_else(|| Problem::new("nothing is left of it once it is decrypted"))
}

/// Decrypts the documents of one file. Those that are not encrypted come back as they are.
pub(crate) fn decrypt(nodes: Vec<Node>, source: Source<'_>) -> Result<Vec<Document>, Problem> {
    let mut documents = Vec::new();
    // One MAC covers all the documents that were encrypted together.
    for group in nodes.chunk_by(|a, b| !source.is_rewritten && mac_of(a) == mac_of(b)) {
        let metadata =
            group.first().filter(|it| mac_of(it).is_some()).and_then(|it| it.get(METADATA));
        match metadata {
            Some(metadata) => documents.extend(decrypt_group(group, metadata, source)?),
            None => {
                for node in group {
                    refuse_stray_ciphertext(node)?;
                    documents.push(Document {
                        node: node.clone(),
                        secret: Pointers::new(),
                        salt: String::new(),
                    });
                }
            }
        }
    }
    Ok(documents)
}

/// `None` for a document that kadenz does not decrypt.
fn mac_of(node: &Node) -> Option<&str> {
    node.get(METADATA).filter(|_| !is_for_an_operator(node))?.get("mac")?.text()
}

/// A SopsSecret is decrypted in the cluster, by the operator of that name.
fn is_for_an_operator(node: &Node) -> bool {
    node.get("kind").and_then(Node::text) == Some("SopsSecret")
}

fn refuse_stray_ciphertext(node: &Node) -> Result<(), Problem> {
    match &node.kind {
        _ if is_for_an_operator(node) => Ok(()),
        Kind::Scalar { text, .. } if leaf::is_encrypted(text) => Err(node
            .problem("this value is encrypted by SOPS, and the document has no `sops` key to open it with")
            .hint("keep the whole file as `sops` wrote it")),
        Kind::Scalar { .. } => Ok(()),
        Kind::List(items) => items.iter().try_for_each(refuse_stray_ciphertext),
        Kind::Map(entries) => entries.iter().try_for_each(|(_, it)| refuse_stray_ciphertext(it)),
    }
}

fn decrypt_group(
    group: &[Node],
    metadata: &Node,
    source: Source<'_>,
) -> Result<Vec<Document>, Problem> {
    let contents = group.iter().map(without_metadata);
    let unopened = |node| Document { secret: encrypted_leaves(&node), node, salt: String::new() };
    if source.host.keys.is_unused() {
        return Ok(contents.map(unopened).collect());
    }

    let Some(key) = keys::data_key(metadata, source.host)? else {
        let plain = program::decrypt(group, metadata, source)?;
        return Ok(contents
            .zip(plain)
            .map(|(it, node)| Document { node, ..unopened(it) })
            .collect());
    };

    let mut opener = Opener::new(&key, metadata);
    let mut documents = Vec::new();
    for node in contents {
        let mut document = unopened(node);
        opener.open(&mut document.node, "")?;
        document.salt = hash::of(Some(&key.0), b"kadenz");
        documents.push(document);
    }
    if !source.is_rewritten {
        opener.check_mac(metadata)?;
    }
    Ok(documents)
}

/// Also without the comments, which SOPS may keep as items of lists.
fn without_metadata(document: &Node) -> Node {
    fn drop_comments(node: &mut Node) {
        match &mut node.kind {
            Kind::Scalar { .. } => {}
            Kind::List(items) => {
                items.retain(|item| !item.text().is_some_and(leaf::is_comment));
                items.iter_mut().for_each(drop_comments);
            }
            Kind::Map(entries) => entries.iter_mut().for_each(|(_, it)| drop_comments(it)),
        }
    }

    let mut node = document.clone();
    if let Kind::Map(entries) = &mut node.kind {
        entries.retain(|(key, _)| key.text != METADATA);
    }
    drop_comments(&mut node);
    node
}

fn encrypted_leaves(node: &Node) -> Pointers {
    let value = node.to_value();
    let leaves = leaves::of(&value).into_iter();
    leaves.filter(|(_, it)| it.as_str().is_some_and(leaf::is_encrypted)).map(|(at, _)| at).collect()
}

/// Decrypts leaves in the order of the file, and sums them up as SOPS does.
struct Opener<'a> {
    key: &'a DataKey,
    sum: Context,
    sums_plain_leaves: bool,
}

impl<'a> Opener<'a> {
    fn new(key: &'a DataKey, metadata: &Node) -> Self {
        let sums_plain_leaves =
            metadata.get("mac_only_encrypted").and_then(Node::text) != Some("true");
        let mut sum = Context::new(&SHA512);
        if !sums_plain_leaves {
            sum.update(digest(&SHA256, b"sops").as_ref());
        }
        Self { key, sum, sums_plain_leaves }
    }

    /// `path` is the keys above the node, each followed by a colon.
    fn open(&mut self, node: &mut Node, path: &str) -> Result<(), Problem> {
        match &mut node.kind {
            Kind::List(items) => items.iter_mut().try_for_each(|item| self.open(item, path)),
            Kind::Map(entries) => entries
                .iter_mut()
                .try_for_each(|(key, value)| self.open(value, &format!("{path}{}:", key.text))),
            Kind::Scalar { text, .. } if leaf::is_encrypted(text) => {
                let Some((bytes, plain)) = leaf::decrypt(text, self.key, path) else {
                    let problem = node.problem(
                        "this value cannot be decrypted: it was changed, or moved to another key",
                    );
                    return Err(problem.hint(EDIT_HINT));
                };
                self.sum.update(&bytes);
                node.kind = plain.kind;
                Ok(())
            }
            Kind::Scalar { text, value } => {
                if self.sums_plain_leaves {
                    self.sum.update(leaf::as_summed(text, value).as_bytes());
                }
                Ok(())
            }
        }
    }

    fn check_mac(self, metadata: &Node) -> Result<(), Problem> {
        let field = |name| metadata.get(name).and_then(Node::text).unwrap_or_default();
        let stated = leaf::decrypt(field("mac"), self.key, field("lastmodified"));
        if stated.is_some_and(|(mac, _)| mac == hex::encode_upper(self.sum.finish()).as_bytes()) {
            return Ok(());
        }
        Err(wrong_mac().at_line(metadata.get("mac").unwrap_or(metadata).line))
    }
}

fn wrong_mac() -> Problem {
    Problem::new("its MAC does not match: it was changed after SOPS encrypted it").hint(EDIT_HINT)
}

const EDIT_HINT: &str = "restore the file, and make the change with `sops edit`";
