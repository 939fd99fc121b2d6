//! `git http-backend` behind a small web server, which also serves the test's folder `www`.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Listener, SERVED};
use crate::Test;

/// How the server behaves from now on.
#[derive(Default)]
pub struct Rules {
    /// The header `Authorization` that it demands.
    authorization: Option<String>,
    /// A path that starts with the first is sent on to the second.
    pub redirects: Vec<(String, String)>,
    /// A request whose path or body holds this text waits until it is unset.
    pub holds: Option<String>,
    /// Answers everything with 503.
    pub is_down: bool,
    /// Speaks only the first version of git's protocol.
    pub is_old: bool,
}

impl Rules {
    pub fn demand_login(&mut self, user_and_password: &str) {
        self.authorization = Some(format!("Basic {}", STANDARD.encode(user_and_password)));
    }

    pub fn demand_token(&mut self, token: &str) {
        self.authorization = Some(format!("Bearer {token}"));
    }
}

/// One request, which is noted before it is held or answered.
#[derive(Clone, Debug)]
pub struct Served {
    pub path: String,
    pub body: String,
    pub has_login: bool,
    /// Of the answer's body.
    pub bytes: usize,
}

struct Site {
    folder: PathBuf,
    rules: Mutex<Rules>,
    changed: Condvar,
    log: Mutex<Vec<Served>>,
}

pub struct GitServer {
    /// Such as `http://127.0.0.1:1234`. A repository is at `/NAME` and at `/NAME.git`.
    pub url: String,
    site: Arc<Site>,
    _listener: Listener,
}

impl GitServer {
    pub fn start(t: &Test) -> Self {
        Self::with(t, None)
    }

    /// Over HTTPS, with the certificate that it writes to `ca.crt`.
    pub fn start_tls(t: &Test) -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        t.write("ca.crt", made.cert.pem());
        #[expect(deprecated, reason = "ring is the only provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into();
        let config =
            builder.unwrap().with_no_client_auth().with_single_cert(vec![made.cert.into()], key);
        Self::with(t, Some(Arc::new(config.unwrap())))
    }

    fn with(t: &Test, tls: Option<Arc<ServerConfig>>) -> Self {
        let (rules, changed, log) = Default::default();
        let site = Arc::new(Site { folder: t.dir.clone(), rules, changed, log });
        let (scheme, served) = (if tls.is_some() { "https" } else { "http" }, Arc::clone(&site));
        let listener = Listener::start(move |client| {
            // The client's going away ends it.
            let _ = match tls.clone().map(|config| ServerConnection::new(config).unwrap()) {
                Some(tls) => served.converse(StreamOwned::new(tls, client)),
                None => served.converse(client),
            };
        });
        Self { url: format!("{scheme}://{}", listener.address), site, _listener: listener }
    }

    pub fn set(&self, change: impl FnOnce(&mut Rules)) {
        change(&mut self.site.rules.lock().unwrap());
        self.site.changed.notify_all();
    }

    /// Every request so far.
    pub fn log(&self) -> Vec<Served> {
        self.site.log.lock().unwrap().clone()
    }
}

impl Drop for GitServer {
    fn drop(&mut self) {
        self.set(|rules| (rules.holds, rules.is_down) = (None, true));
    }
}

struct Request {
    method: String,
    target: String,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

impl Request {
    fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = from.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let header =
            |line: String| line.split_once(": ").map(|(a, b)| (a.to_lowercase(), b.into()));
        let headers: BTreeMap<String, String> = lines.filter_map(header).collect();

        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        from.read_exact(&mut body)?;
        let mut words = first.split(' ').map(String::from);
        let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { method, target, headers, body })
    }
}

impl Site {
    fn converse(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = Request::read(&mut stream)?;
            let (path, body) =
                (request.target.clone(), String::from_utf8_lossy(&request.body).into());
            let has_login = request.headers.contains_key("authorization");
            let place = {
                let mut log = self.log.lock().unwrap();
                log.push(Served { path, body, has_login, bytes: 0 });
                log.len() - 1
            };

            let (head, body) = self.answer(&request)?;
            self.log.lock().unwrap()[place].bytes = body.len();
            let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
            stream.get_mut().flush()?;
        }
    }

    /// The status and any headers, and the body.
    fn answer(&self, request: &Request) -> io::Result<(String, Vec<u8>)> {
        let said = format!("{} {}", request.target, String::from_utf8_lossy(&request.body));
        let is_held = |rules: &mut Rules| rules.holds.as_ref().is_some_and(|it| said.contains(it));
        let rules = self.changed.wait_while(self.rules.lock().unwrap(), is_held).unwrap();

        let moved = |(from, to): &(String, String)| {
            Some(format!("{to}{}", request.target.strip_prefix(from)?))
        };
        let refusal = match rules.redirects.iter().find_map(moved) {
            _ if rules.is_down => Some("503 Down".into()),
            _ if rules
                .authorization
                .iter()
                .any(|it| Some(it) != request.headers.get("authorization")) =>
            {
                Some("401 No\r\nWWW-Authenticate: Basic realm=\"test\"".into())
            }
            location => location.map(|location| format!("302 Moved\r\nLocation: {location}")),
        };
        let is_old = rules.is_old;
        drop(rules);

        match (refusal, request.target.strip_prefix("/www/")) {
            (Some(head), _) => Ok((head, Vec::new())),
            (None, Some(file)) => Ok(std::fs::read(self.folder.join("www").join(file))
                .map_or(("404 No".into(), Vec::new()), |bytes| ("200 OK".into(), bytes))),
            (None, None) => self.backend(request, is_old),
        }
    }

    fn backend(&self, request: &Request, is_old: bool) -> io::Result<(String, Vec<u8>)> {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let header = |name| request.headers.get(name).map_or("", String::as_str);
        let mut git = Command::new("git");
        git.arg("http-backend")
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        git.env("GIT_PROJECT_ROOT", self.folder.join(SERVED)).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("GIT_PROTOCOL", if is_old { "" } else { header("git-protocol") }),
            ("REQUEST_METHOD", &request.method),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", header("content-type")),
        ]);

        let mut git =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        // It may refuse without reading.
        let _ = git.stdin.take().unwrap().write_all(&request.body);
        let mut output = git.wait_with_output()?.stdout;
        let end =
            output.windows(4).position(|it| it == b"\r\n\r\n").ok_or(io::ErrorKind::InvalidData)?;
        let body = output.split_off(end + 4);
        let head = String::from_utf8_lossy(&output[..end]);
        Ok((head.strip_prefix("Status: ").map_or(format!("200 OK\r\n{head}"), Into::into), body))
    }
}
