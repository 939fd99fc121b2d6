//! What to try, in words and commands.

use std::fmt;

use kadenz_api::ObjectId;
use kadenz_object::shell;

use super::why::Advice;
use crate::tree::{Node, Tree};

/// A sentence in pieces, so that a front can set its commands apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hint(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Words(String),
    /// A command that ends the sentence.
    Command(String),
    /// A command within it.
    Quoted(String),
}

impl Hint {
    pub fn words(mut self, words: impl Into<String>) -> Self {
        self.0.push(Piece::Words(words.into()));
        self
    }

    pub fn command(mut self, command: String) -> Self {
        self.0.push(Piece::Command(command));
        self
    }

    fn quoted(mut self, command: String) -> Self {
        self.0.push(Piece::Quoted(command));
        self
    }
}

impl From<&str> for Hint {
    fn from(words: &str) -> Self {
        Self::default().words(words)
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Words(text) | Piece::Command(text) => f.write_str(text),
            Piece::Quoted(command) => write!(f, "`{command}`"),
        })
    }
}

/// `kubectl <verb> <kind>/<name>`, in the object's namespace, and then any `flags`.
pub fn kubectl(verb: &str, id: &ObjectId, flags: &str) -> String {
    let object = format!("{}/{}", id.kind.to_lowercase(), id.name);
    let place = match id.namespace.as_str() {
        "" => String::new(),
        namespace => format!(" -n {}", shell::word(namespace)),
    };
    format!("kubectl {verb} {}{place}{flags}", shell::word(&object))
}

/// A verb on one Instance. `program` is kadenz as the user types it.
pub fn command_for(program: &str, verb: &str, instance: &ObjectId) -> String {
    let (name, namespace) = (shell::word(&instance.name), shell::word(&instance.namespace));
    format!("{program} {verb} --instance {name} -n {namespace}")
}

/// How to pass over these entries of `assumeReady`. `update` is that command on the root.
pub fn assume_ready(update: &str, entries: &[String]) -> Hint {
    let command = format!("{update} --assume-ready {}", shell::word(&entries.join(",")));
    Hint::from("to move on without waiting: ").command(command)
}

impl Advice {
    /// The advice about `node`.
    pub fn hint(&self, program: &str, tree: &Tree, node: &Node) -> Hint {
        let on_root = |verb| command_for(program, verb, &tree.root().id);
        let say = |words: &str| Hint::from(words);

        match self {
            Self::RunPostHooksEarly { hook } => {
                let is_root = node.id == tree.root().id;
                say(&format!("the post hook {hook} runs only once the pods are ready; "))
                    .words("if they need it first, run ")
                    .quoted(on_root("update") + " --post-hooks early")
                    .words(if is_root {
                        ""
                    } else {
                        ", or give the dependency `helm.postHooks: early`"
                    })
            }
            Self::Unsuspend => Hint::default().command(on_root("unsuspend")),
            Self::AskForAccess { namespace } => {
                say(&format!("ask for the right to get Instances in namespace {namespace}"))
            }
            Self::Resume => {
                say("if no controller runs, carry on with: ").command(on_root("resume"))
            }
            Self::UninstallUsers => say("uninstall its users first"),
            Self::SkipCleanup => say("try again, or leave the cleanup plan out: ")
                .command(on_root("uninstall") + " --skip-cleanup"),
            Self::CorrectSpec => say("correct it with ")
                .quoted(on_root("update") + " -p NAME=VALUE")
                .words(", or go back with ")
                .quoted(on_root("rollback")),
            Self::TakeOver => {
                say("remove or rename what is in the way, or repeat the change with --take-over")
            }
            Self::Force => say("repeat the change with --force, which replaces the object"),
            Self::Retry => {
                say("once the cause is gone, try again with: ").command(on_root("resume"))
            }
            Self::Describe(object) => Hint::default().command(kubectl("describe", object, "")),
            Self::AssumeReady(entries) => assume_ready(&on_root("update"), entries),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_the_cluster_stays_one_word_of_a_command() {
        let role = ObjectId::new("rbac.authorization.k8s.io", "Role", "shop", "a; $(id)");
        assert_eq!(kubectl("describe", &role, ""), "kubectl describe 'role/a; $(id)' -n shop");
    }
}
