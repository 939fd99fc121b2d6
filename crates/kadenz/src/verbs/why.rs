//! `kadenz why`: follows a wait down to its cause, and says what to try.

use console::style;
use jiff::Timestamp;
use kadenz_ops::inspect::why::{self, Cause, Explanation};
use kadenz_ops::stack;
use kadenz_ops::tree::{self, Tree, fetch, unattended};

use super::status::note_if_undriven;
use crate::failure::{self, Result};
use crate::global::{Global, InstanceArg};
use crate::output::{self, clean, clean_line};

/// How many findings and unattended objects of a cause are shown.
const SHOWN: usize = 5;

/// Say why an Instance or its Stack is not ready, and what to try
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let connection = global.connect().await?;
        let name = self.instance.name();
        let (tree, trouble) =
            tokio::join!(fetch::tree(&connection, name), stack::trouble(&connection, name));
        if let Some(trouble) = &trouble {
            output::line(clean(&format!("Stack {name} is not synced: {}", trouble.message)));
            let label = style("hint:").cyan().bold();
            trouble
                .hint
                .iter()
                .for_each(|hint| output::line(format!("{label} {}", clean_line(hint))));
        }

        let tree = match tree {
            Err(kadenz_ops::Error::NoSuchInstance { .. }) if trouble.is_some() => return Ok(()),
            tree => tree?,
        };
        trouble.iter().for_each(|_| output::line(""));
        let explanation = why::explain(&connection, &tree, Timestamp::now()).await;

        output::write(text(global, &tree, &explanation, console::colors_enabled()));
        explanation.errors.iter().for_each(failure::warn);
        note_if_undriven(global, &connection, &tree).await;
        Ok(())
    }
}

/// A paragraph for each cause.
pub fn text(global: &Global, tree: &Tree, explanation: &Explanation, colour: bool) -> String {
    let Explanation { causes, more, .. } = explanation;
    if causes.is_empty() {
        let drift = tree.root().drift().map(|it| format!(", but has drifted: {it}"));
        return clean_line(&(tree::why::explain(tree) + &drift.unwrap_or_default())) + "\n";
    }

    let mut paragraphs: Vec<_> =
        causes.iter().map(|it| paragraph(global, tree, it, colour)).collect();
    paragraphs.extend((*more > 0).then(|| format!("{more} more Instances hold it up.\n")));
    paragraphs.join("\n")
}

fn paragraph(global: &Global, tree: &Tree, cause: &Cause, colour: bool) -> String {
    let Cause { chain, findings, unattended, advice } = cause;
    let node = chain.cause(tree);

    let mut lines = match findings.first() {
        Some(first) => vec![
            format!("{}: {}", chain.lead(tree), first.message),
            format!("  {}", tree.detail(node)),
        ],
        None => vec![chain.sentence(tree)],
    };
    lines.extend(findings.iter().take(SHOWN).skip(1).map(|it| format!("  {}", it.message)));
    lines
        .extend((findings.len() > SHOWN).then(|| format!("  and {} more", findings.len() - SHOWN)));
    lines.extend(unattended.iter().take(SHOWN).map(|it| format!("  {}", unattended::describe(it))));

    let label = style("hint:").cyan().bold().force_styling(colour);
    let hints = findings.first().map(|it| it.hint.clone()).into_iter();
    let hints = hints.chain(advice.iter().map(|advice| advice.hint(&global.command(), tree, node)));

    let lines = lines.iter().map(|line| clean_line(line) + "\n");
    lines.chain(hints.map(|hint| format!("{label} {}\n", clean_line(&hint.to_string())))).collect()
}
