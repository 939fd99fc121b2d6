//! The API server's own record of requests.
//!
//! A pattern is `ACTION [KIND[/NAME]]`, such as `write deploy/web` or `delete cm`. A name may end in `*`.
//!
//! | Action | Matches a successful request that is not a dry run, and that |
//! |---|---|
//! | `write` | creates, updates or patches the object itself |
//! | `create` | made the object, by any verb |
//! | `delete` | asks for its deletion |
//! | `status` | writes its status |
//! | `ready`, `stalled` | writes an Instance's status with that condition true for the current spec |
//! | `change` | is any of the above |
//! | any other word | has that verb, such as `get`, `list` or `watch` |

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

use crate::{Api, Object, wait_until};

/// One line of the audit log.
#[derive(Clone, Debug)]
pub struct Request {
    /// When the server received it.
    pub time: Timestamp,
    pub verb: String,
    /// The plural name of the kind.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    /// The impersonated user, if there is one.
    pub user: String,
    pub agent: String,
    pub code: u64,
    /// An Instance as this write left it; otherwise null.
    pub instance: Value,
}

impl Request {
    fn parse(line: &str) -> Self {
        let event: Value = serde_json::from_str(line).unwrap();
        let text = |pointer| event.text(pointer).to_owned();
        let user = event.get("impersonatedUser").unwrap_or(&event["user"]);
        let instance = event.get("responseObject").filter(|object| object["kind"] == "Instance");
        Self {
            time: text("/requestReceivedTimestamp").parse().unwrap(),
            verb: text("/verb"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            uri: text("/requestURI"),
            user: user.text("/username").into(),
            agent: text("/userAgent"),
            code: event.at("/responseStatus/code").as_u64().unwrap_or(0),
            instance: instance.cloned().unwrap_or_default(),
        }
    }

    pub fn is_by_kadenz(&self) -> bool {
        self.agent.starts_with("kadenz/")
    }

    /// Whether it tried to change something.
    pub fn is_write(&self) -> bool {
        let verbs = ["create", "update", "patch", "delete", "deletecollection"];
        verbs.contains(&self.verb.as_str())
            && !self.uri.contains("dryRun=")
            && !self.resource.ends_with("reviews")
    }

    fn does(&self, action: &str) -> bool {
        let deletes = self.verb.starts_with("delete");
        let done = self.code < 300;
        let changed = done && self.is_write();
        match action {
            "change" => changed,
            "write" => changed && !deletes && self.subresource.is_empty(),
            "create" => self.does("write") && self.code == 201,
            "delete" => changed && deletes,
            "status" => changed && self.subresource == "status",
            "ready" => self.does("status") && self.instance.is_ready(),
            "stalled" => self.does("status") && self.instance.is("Stalled"),
            "get" | "list" | "watch" => done && self.verb == action,
            "update" | "patch" => changed && self.verb == action,
            _ => panic!("{action} is not an action of the audit log"),
        }
    }
}

impl Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verb, resource, name, namespace, subresource, code, .. } = self;
        let (time, by) = (self.time.strftime("%T%.3f"), self.agent.split('/').next().unwrap());
        let ready = if self.instance.is_ready() { " Ready" } else { "" };
        write!(
            f,
            "{time} {code} {verb} {resource}/{name} {subresource}{ready} in {namespace} by {by}"
        )
    }
}

/// Requests, in the order in which the server received them.
#[derive(Clone)]
pub struct Audit {
    pub requests: Vec<Request>,
    pub(crate) api: Api,
}

impl Audit {
    pub fn filter(&self, keep: impl Fn(&Request) -> bool) -> Self {
        let requests = self.requests.iter().filter(|request| keep(request)).cloned().collect();
        Self { requests, api: self.api.clone() }
    }

    /// What came after `Test::mark`.
    pub fn since(&self, mark: Timestamp) -> Self {
        self.filter(|request| request.time >= mark)
    }

    pub fn by_kadenz(&self) -> Self {
        self.filter(Request::is_by_kadenz)
    }

    /// The writes that kadenz tried, refused ones included, except to its Leases.
    pub fn writes(&self) -> Self {
        self.by_kadenz().filter(|request| request.is_write() && request.resource != "leases")
    }

    #[track_caller]
    pub fn matching(&self, pattern: &str) -> Self {
        let pattern = self.api.expand(pattern);
        let (action, object) = pattern.split_once(' ').unwrap_or((&pattern, ""));
        let (kind, name) = object.split_once('/').unwrap_or((object, "*"));
        let plural = if kind.is_empty() { None } else { Some(self.api.resource(kind).plural) };
        let named = |found: &str| {
            name.strip_suffix('*').map_or(found == name, |start| found.starts_with(start))
        };
        self.filter(|request| {
            plural.as_ref().is_none_or(|plural| *plural == request.resource)
                && named(&request.name)
                && request.does(action)
        })
    }

    #[track_caller]
    pub fn count(&self, pattern: &str) -> usize {
        self.matching(pattern).requests.len()
    }

    #[track_caller]
    pub fn first(&self, pattern: &str) -> Request {
        let Some(first) = self.matching(pattern).requests.into_iter().next() else {
            panic!("the audit log has no `{pattern}`:\n{self}")
        };
        first
    }

    /// Asserts that every pattern matches, and that their first matches came in this order.
    #[track_caller]
    pub fn order(&self, patterns: &[&str]) -> &Self {
        for pair in patterns.windows(2) {
            let in_order = self.first(pair[0]).time < self.first(pair[1]).time;
            assert!(in_order, "`{}` did not come before `{}`:\n{self}", pair[0], pair[1]);
        }
        self
    }

    /// Asserts how often the pattern matches.
    #[track_caller]
    pub fn times(&self, pattern: &str, expected: usize) -> &Self {
        assert_eq!(self.count(pattern), expected, "matches of `{pattern}` in:\n{self}");
        self
    }

    #[track_caller]
    pub fn never(&self, pattern: &str) -> &Self {
        self.times(pattern, 0)
    }

    /// Asserts that kadenz tried no write, except to its Leases.
    #[track_caller]
    pub fn no_writes(&self) {
        let writes = self.writes();
        assert!(writes.requests.is_empty(), "kadenz wrote:\n{writes}");
    }
}

/// Leaves out the reads, unless there is nothing else.
impl Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = !self.requests.iter().any(Request::is_write);
        let mut shown = self.requests.iter().filter(|request| all || request.is_write());
        shown.try_for_each(|request| writeln!(f, "  {request}"))
    }
}

/// Follows the log from the moment of its creation, keeping the lines that hold some text.
pub(crate) struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    needle: String,
    line: Vec<u8>,
    requests: Vec<Request>,
}

impl Reader {
    pub fn new(path: PathBuf, needle: &str) -> Self {
        let mut file = BufReader::with_capacity(1 << 18, File::open(&path).unwrap());
        file.seek(SeekFrom::End(0)).unwrap();
        Self { path, file, needle: needle.into(), line: Vec::new(), requests: Vec::new() }
    }

    /// Sends a request of its own and reads up to it, so that every finished request is included.
    pub fn catch_up(&mut self, api: &Api) -> Vec<Request> {
        let barrier = format!("audit-barrier-{}", uuid::Uuid::new_v4());
        let reply =
            api.request("GET", &format!("/api/v1/namespaces/$NS/configmaps/{barrier}"), None);
        assert_eq!(reply.code, 404, "{reply:?}");
        wait_until("the audit log is written", || self.read_until(&barrier));
        self.requests.sort_by_key(|request| request.time);
        self.requests.clone()
    }

    fn read_until(&mut self, barrier: &str) -> bool {
        let inode = fs::metadata(&self.path).map(|file| file.ino());
        let rotated =
            inode.is_ok_and(|inode| inode != self.file.get_ref().metadata().unwrap().ino());
        while self.file.read_until(b'\n', &mut self.line).unwrap() > 0 && self.line.ends_with(b"\n")
        {
            let line = std::mem::take(&mut self.line);
            // The first line may have begun before this reader did.
            let whole =
                str::from_utf8(&line).ok().filter(|line| line.starts_with(r#"{"kind":"Event""#));
            let Some(line) = whole.filter(|line| line.contains(&self.needle)) else { continue };
            if line.contains(barrier) {
                return true;
            }
            let request = Request::parse(line);
            // A watch is recorded when it starts, and again when it ends.
            let repeat = request.verb == "watch" && line.contains(r#""stage":"ResponseComplete""#);
            if !repeat && !request.name.starts_with("audit-barrier-") {
                self.requests.push(request);
            }
        }
        if rotated {
            self.file = BufReader::new(File::open(&self.path).unwrap());
        }
        false
    }
}
