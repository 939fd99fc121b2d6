//! Shows a tree as it changes, on standard error.
//!
//! A terminal gets a live tree that fits it. A pipe gets one plain line for each change.

mod changes;
mod frame;

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use jiff::Timestamp;
use kadenz_api::ObjectId;

use self::changes::Changes;
use crate::output;
use crate::tree::view::Look;
use crate::tree::{Tree, unattended};

const TICK: Duration = Duration::from_millis(125);
const SPINNER: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];

/// The display of one tree. Dropping it leaves the last picture on the screen.
pub struct Progress {
    mode: Mode,
    /// The unattended objects that have been pointed out.
    pointed_out: BTreeSet<ObjectId>,
}

enum Mode {
    Live { bar: ProgressBar, latest: Latest },
    Plain { changes: Changes, prefix: String },
}

#[derive(Clone, Default)]
struct Latest(Arc<Mutex<Option<Arc<Tree>>>>);

impl Latest {
    fn set(&self, tree: Tree) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(tree));
    }

    fn draw(&self, spinner: char) -> Option<String> {
        let tree = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        let (height, width) = Term::stderr().size();
        let look = Look {
            now: Timestamp::now(),
            colour: console::colors_enabled_stderr(),
            width: Some(usize::from(width).saturating_sub(1).max(1)),
            spinner,
        };
        Some(frame::draw(&tree, usize::from(height).saturating_sub(2), look).join("\n"))
    }
}

impl Progress {
    /// Live on a terminal, and plain otherwise or while log lines are being written.
    pub fn start() -> Self {
        let terminal = Term::buffered_stderr();
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        if !terminal.is_term() || is_dumb || tracing::dispatcher::has_been_set() {
            return Self::plain("");
        }
        let Ok(style) = ProgressStyle::with_template("{tree}") else { return Self::plain("") };
        let latest = Latest::default();
        let source = latest.clone();
        let draw = move |state: &ProgressState, out: &mut dyn Write| {
            let turn = state.elapsed().as_millis() / TICK.as_millis() % SPINNER.len() as u128;
            // The target is a string in memory.
            let _ = out.write_str(&source.draw(SPINNER[turn as usize]).unwrap_or_default());
        };
        let bar =
            ProgressBar::with_draw_target(None, ProgressDrawTarget::term_like(Box::new(terminal)));
        bar.set_style(style.with_key("tree", draw));
        bar.enable_steady_tick(TICK);
        Self { mode: Mode::Live { bar, latest }, pointed_out: BTreeSet::new() }
    }

    /// Plain lines that each start with `prefix`, for several trees at once.
    pub fn plain(prefix: &str) -> Self {
        let mode = Mode::Plain { changes: Changes::default(), prefix: prefix.into() };
        Self { mode, pointed_out: BTreeSet::new() }
    }

    /// Takes the newest state. A terminal is redrawn on a timer, so this may be called often.
    pub fn update(&mut self, tree: &Tree) {
        match &mut self.mode {
            Mode::Live { latest, .. } => latest.set(tree.clone()),
            Mode::Plain { changes, prefix } => {
                changes
                    .since_last(tree)
                    .iter()
                    .for_each(|line| output::note(format!("{prefix}{line}")));
            }
        }
        self.point_out_silence(tree);
    }

    /// Says once of each object that nothing has attended to what may be missing.
    fn point_out_silence(&mut self, tree: &Tree) {
        let now = Timestamp::now();
        let overdue = unattended::waits(tree).filter(|wait| unattended::is_overdue(wait, now));
        let new: Vec<_> =
            overdue.filter(|wait| self.pointed_out.insert(wait.object.clone())).collect();
        if new.is_empty() {
            return;
        }

        let ObjectId { name, namespace, .. } = &tree.root().id;
        let update = format!("kadenz update --instance {name} -n {namespace}");
        let notes = new.into_iter().map(|wait| format!("note: {}", unattended::describe(wait)));
        let hint = format!("hint: {}", crate::tree::view::assume_ready_hint(tree, &update, now));
        notes.chain([hint]).for_each(|line| self.note(output::clean_line(&line)));
    }

    /// Writes a line, such as a warning, without disturbing the picture.
    pub fn note(&self, text: impl Display) {
        match &self.mode {
            Mode::Live { bar, .. } => bar.suspend(|| output::note(text)),
            Mode::Plain { prefix, .. } => output::note(format!("{prefix}{text}")),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Mode::Live { bar, latest } = &self.mode {
            bar.disable_steady_tick();
            bar.finish_and_clear();
            latest.draw('●').into_iter().for_each(output::note);
        }
    }
}
