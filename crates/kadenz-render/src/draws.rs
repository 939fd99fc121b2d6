//! The random values of a render, so that a later one can be given the same.

use serde::{Deserialize, Serialize};

/// What one call of a random function gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draw {
    pub function: String,
    /// A digest of the arguments that the value depends on, such as a certificate's names. Empty
    /// if any will do.
    pub arguments: String,
    /// The value; for a certificate, itself and then its key.
    pub texts: Vec<String>,
}

/// The draws of one render.
#[derive(Default)]
pub(crate) struct Draws {
    /// For each call in turn, what it is to give again.
    replay: Vec<Option<Draw>>,
    pub made: Vec<Draw>,
}

impl Draws {
    pub fn new(replay: &[Option<Draw>]) -> Self {
        Self { replay: replay.to_vec(), made: Vec::new() }
    }

    /// What the next call is to give again, if anything.
    pub fn replayed(&self, function: &str, arguments: &str) -> Option<&[String]> {
        let draw = self.replay.get(self.made.len())?.as_ref()?;
        let fits = draw.arguments.is_empty() || draw.arguments == arguments;
        (draw.function == function && fits).then_some(&draw.texts)
    }

    pub fn note(&mut self, function: &str, arguments: String, texts: Vec<String>) {
        self.made.push(Draw { function: function.into(), arguments, texts });
    }
}
