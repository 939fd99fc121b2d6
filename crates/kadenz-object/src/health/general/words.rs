//! The words that operators use for how an object is doing, in phases, states and conditions.

use std::fmt;

const BAD: &str = "abnormal aborted backoff blocked broken canceled cancelled conflict conflicted \
    crash crashed critical degraded denied disconnected down err error errored errors evicted \
    expired fail failed failing failure failures fatal faulted faulty forbidden incompatible \
    incomplete inconclusive insufficient invalid lost misconfigured missing offline orphan orphaned \
    partial partially recoverable red refused rejected stalled stuck terminal timeout unable \
    unauthorized unavailable unhealthy unreachable unready unresolved unschedulable unscheduled unsuccessful \
    unsupported violated";

/// Bad as the state of an object. As the type of a condition, they only remark on it.
const DOUBTFUL: &str = "unknown warn warning yellow orange";

/// Whatever stands beside these, the end has not come.
const WAITING: &str = "awaiting pending progress queued waiting";

const BUSY: &str = "applying bootstrapping building configuring creating deleting deploying \
    initialising initializing installing issuing migrating progressing provisioning reconciling \
    recovering resizing restarting restoring starting terminating unpacking updating upgrading";

/// As the whole state, these mean that no work has been done.
const FRESH: &str = "bootstrap init new none requested submitted";

const DONE: &str = "complete completed done finished succeed succeeded success successful";

const GOOD: &str = "accepted admitted applied approved available bound compliant configured \
    connected created deployed established exists formed green healthy initialised initialized installed \
    issued ok online operational passed programmed promoted provisioned reachable ready reconciled \
    registered resolved stable synced synchronised synchronized valid validated verified";

/// At work, which is no fault when it is not so.
const ACTIVE: &str = "active enabled running serving";

const IDLE: &str = "halted hibernated hibernating paused stopped suspended";

/// Words in -ing that name a lasting state or a thing, and no transition.
const STEADY: &str = "accepting archiving binding consuming enforcing existing following forwarding \
    leading listening logging mapping mirroring monitoring nothing operating passing polling \
    replicating routing streaming tracking watching working";

/// After a negation, these say that there is nothing to wait for.
const OPTIONAL: &str = "applicable enabled needed required";

/// Names that start so describe the past, or a wish.
const NOT_PRESENT: &str = "desired events history initial last old prev previous spec target";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Good,
    /// As `Running` is.
    Active,
    Idle,
    /// Work is under way, or has yet to start.
    Busy,
    /// Probably bad or busy, but not beside a condition `Ready`: `yellow`, and most words in -ing.
    Doubtful,
    Bad,
    Neutral,
}

/// A name or a phrase, as its words in lower case.
pub(super) struct Words(Vec<String>);

impl Words {
    /// Splits at punctuation and at the humps of camel case: `EKSNotReady` has three words.
    pub(super) fn of(text: &str) -> Self {
        let letters: Vec<char> = text.chars().collect();
        let mut spaced = String::new();
        for (place, letter) in letters.iter().enumerate() {
            let is_lower = |other: Option<usize>| {
                other.and_then(|other| letters.get(other)).is_some_and(char::is_ascii_lowercase)
            };
            if letter.is_uppercase()
                && (is_lower(place.checked_sub(1)) || is_lower(Some(place + 1)))
            {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        }
        Self(spaced.split_whitespace().map(String::from).collect())
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Whether any word is in `list`, which is separated by spaces, as are the lists below.
    pub(super) fn has(&self, list: &str) -> bool {
        self.iter().any(|word| is_in(list, word))
    }

    pub(super) fn is_of_present(&self) -> bool {
        !self.iter().next().is_some_and(|word| is_in(NOT_PRESENT, word))
    }

    /// As in `JobCompleted`.
    pub(super) fn tells_of_end(&self) -> bool {
        self.ends_with(DONE)
    }

    pub(super) fn ends_with(&self, list: &str) -> bool {
        self.iter().next_back().is_some_and(|word| is_in(list, word))
    }

    /// Whether the whole name is in `list`, which spells `InSync` as `insync`.
    pub(super) fn is(&self, list: &str) -> bool {
        is_in(list, &self.0.concat())
    }

    pub(super) fn has_phrase(&self, phrase: &str) -> bool {
        format!(" {self} ").contains(&format!(" {phrase} "))
    }

    /// What the words say as a state, such as `ApplyingChanges` or `HEALTH_OK`.
    pub(super) fn tone(&self) -> Tone {
        if self.has("no non not") {
            let denies_fault = [BAD, DOUBTFUL, OPTIONAL, IDLE, "warnings"].iter().any(|list| {
                self.0.windows(2).any(|pair| is_in("no not", &pair[0]) && is_in(list, &pair[1]))
            });
            return if denies_fault { Tone::Neutral } else { Tone::Bad };
        }
        let is_transition = |word: &str| {
            word.ends_with("ing") && ![STEADY, ACTIVE, IDLE].iter().any(|list| is_in(list, word))
        };

        if self.has(BAD) || self.has_phrase("out of") || self.has_phrase("timed out") {
            Tone::Bad
        } else if self.has(WAITING) || self.is(FRESH) {
            Tone::Busy
        } else if self.has(DOUBTFUL) {
            Tone::Doubtful
        } else if self.ends_with(DONE) {
            Tone::Good
        } else if self.has(BUSY) {
            Tone::Busy
        } else if self.iter().any(is_transition) {
            Tone::Doubtful
        } else if self.has(IDLE) {
            Tone::Idle
        } else if self.has(ACTIVE) {
            Tone::Active
        } else if self.has(GOOD) || self.has(DONE) || self.is("uptodate insync up") {
            Tone::Good
        } else {
            Tone::Neutral
        }
    }

    /// What the words say as the type of a condition. Its last word is the claim, and those
    /// before it name the subject, as in `ScalingActive` and `LoggingReady`.
    pub(super) fn tone_as_type(&self) -> Tone {
        let is_busy = self.ends_with(BUSY)
            || self.ends_with(WAITING)
            || self.is("rollingupdate rollingout scaling scalingup scalingdown");
        let is_good_phrase = self.is("resolvedrefs") || self.has_phrase("up to date");
        let is_offer = self.ends_with("available") && self.has("update updates upgrade version");

        if self.is(IDLE) || self.is("reconciliationpaused reconcilepaused") {
            Tone::Idle
        } else if self.ends_with("enabled") || self.0.first().is_some_and(|word| word == "last") {
            Tone::Neutral
        } else if self.tone() == Tone::Bad {
            Tone::Bad
        } else if self.has("no not") || is_offer {
            Tone::Neutral
        } else if self.ends_with(GOOD) || self.ends_with(DONE) || is_good_phrase {
            Tone::Good
        } else if is_busy {
            Tone::Busy
        } else {
            Tone::Neutral
        }
    }
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
