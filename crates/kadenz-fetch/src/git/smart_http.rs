//! Carries gitoxide's requests through our own client, with its proxies, limits and rules for logins.

use std::cell::RefCell;
use std::io::{self, BufRead, Cursor, Read, Write};
use std::rc::Rc;

use gix_transport::Protocol;
use gix_transport::client::blocking_io::Transport;
use gix_transport::client::blocking_io::http::{
    GetResponse, Http, PostBodyDataKind, PostResponse, connect_http,
};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::broken;
use crate::runtime::block_on;
use crate::{Access, Cause, Client, GitError, address, http};

const REFS: &str = "/info/refs";
const GREETING: &str = "application/x-git-upload-pack-advertisement";
const RESULT: &str = "application/x-git-upload-pack-result";

/// A server's first answer. In version 2 of the protocol it lists no refs, so it holds for later
/// questions too.
#[derive(Clone, Debug)]
pub(super) struct Greeting {
    /// Where questions go, after any redirect.
    service: Url,
    body: Vec<u8>,
}

/// `kept` is the greeting of an earlier conversation. It is dropped if this one fails.
pub(super) fn converse<T>(
    http: &Client,
    url: &Url,
    access: &Access,
    kept: &mut Option<Greeting>,
    talk: impl FnOnce(&mut dyn Transport) -> Result<T, Cause>,
) -> Result<T, Cause> {
    let (http, url, access, greeting) = (http.clone(), url.clone(), access.clone(), kept.take());
    let address = gix_url::parse(url.as_str()).map_err(broken)?;
    let (request, failure) = Default::default();
    let line = Line(Rc::new(RefCell::new(State { http, url, access, greeting, request, failure })));

    let said = talk(&mut connect_http(line.clone(), address, Protocol::V2, false));
    let mut state = line.0.borrow_mut();
    let said = state.failure.take().map_or(said, Err)?;
    let lists_no_refs = |it: &Greeting| {
        String::from_utf8_lossy(it.body.get(..64).unwrap_or(&it.body)).contains("000eversion 2\n")
    };
    *kept = state.greeting.take().filter(lists_no_refs);
    Ok(said)
}

struct State {
    http: Client,
    url: Url,
    access: Access,
    greeting: Option<Greeting>,
    /// The body of the request that is being written.
    request: Vec<u8>,
    /// gitoxide passes on only that a request failed.
    failure: Option<Cause>,
}

impl State {
    fn greet(&mut self, headers: HeaderMap) -> Result<Vec<u8>, Cause> {
        if let Some(greeting) = &self.greeting {
            return Ok(greeting.body.clone());
        }
        let mut url = self.url.clone();
        url.set_path(&format!("{}{REFS}", url.path().trim_end_matches('/')));
        url.set_query(Some("service=git-upload-pack"));

        let greeting = block_on(self.http.limits.time, async {
            let answer = self.http.request(&url, &self.access, headers).await?;
            let mut service = answer.url().clone();
            if answer.status() == StatusCode::UNAUTHORIZED
                && !address::is_same_server(&url, &service)
            {
                let moved = address::redacted(service.as_str()).replace(REFS, "");
                return Err(GitError::MovedBehindLogin(moved).into());
            }
            let body = body_of(&self.http, answer, GREETING).await?;
            let base = service.path().strip_suffix(REFS).ok_or(GitError::NotARepository)?;
            service.set_path(&format!("{base}/git-upload-pack"));
            service.set_query(None);
            Ok(Greeting { service, body })
        })?;
        Ok(self.greeting.insert(greeting).body.clone())
    }

    fn ask(&mut self, headers: HeaderMap) -> Result<Vec<u8>, Cause> {
        let body = std::mem::take(&mut self.request);
        let service = &self.greeting.as_ref().ok_or(GitError::NotARepository)?.service;
        block_on(self.http.limits.time, async {
            let access = self.access.passed(&self.url, service);
            let request = self.http.begin(Method::POST, service, &access)?;
            body_of(&self.http, http::send(request.headers(headers).body(body)).await?, RESULT)
                .await
        })
    }
}

async fn body_of(http: &Client, answer: Response, media_type: &str) -> Result<Vec<u8>, Cause> {
    let is_git =
        http::text(answer.headers(), CONTENT_TYPE).is_some_and(|it| it.starts_with(media_type));
    match answer.status().as_u16() {
        status @ (401 | 403) => return Err(GitError::LoginRefused(status).into()),
        200 | 404 if !is_git => return Err(GitError::NotARepository.into()),
        _ => {}
    }
    let mut body = Vec::new();
    http.copy(answer, &mut body).await.map(|()| body)
}

#[derive(Clone)]
struct Line(Rc<RefCell<State>>);

impl Http for Line {
    type Headers = Cursor<String>;
    type ResponseBody = Reply;
    type PostBody = Self;

    fn get(
        &mut self,
        _: &str,
        _: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix_error::Result<GetResponse<Self::Headers, Reply>> {
        let body = self.reply(State::greet, headers);
        Ok(GetResponse { headers: content_type(GREETING), body })
    }

    fn post(
        &mut self,
        _: &str,
        _: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        _: PostBodyDataKind,
    ) -> gix_error::Result<PostResponse<Self::Headers, Reply, Self>> {
        let body = self.reply(State::ask, headers);
        Ok(PostResponse { post_body: self.clone(), headers: content_type(RESULT), body })
    }

    fn configure(&mut self, _: &dyn std::any::Any) -> gix_error::Result {
        Ok(())
    }
}

/// The only header that gitoxide reads. [`body_of`] checks the real one.
fn content_type(media_type: &str) -> Cursor<String> {
    Cursor::new(format!("Content-Type: {media_type}"))
}

type Send = fn(&mut State, HeaderMap) -> Result<Vec<u8>, Cause>;

impl Line {
    fn reply(&self, send: Send, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Reply {
        let header = |line: &str| {
            let (name, value) = line.split_once(": ")?;
            Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
        };
        let headers = lines.into_iter().filter_map(|line| header(line.as_ref())).collect();
        Reply { line: self.clone(), unsent: Some((send, headers)), body: Cursor::default() }
    }
}

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().request.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The request goes out when its reply is first read, since only then is its body whole.
struct Reply {
    line: Line,
    unsent: Option<(Send, HeaderMap)>,
    body: Cursor<Vec<u8>>,
}

impl BufRead for Reply {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if let Some((send, headers)) = self.unsent.take() {
            let state = &mut *self.line.0.borrow_mut();
            let body = send(state, headers).map_err(|cause| {
                state.failure = Some(cause);
                io::ErrorKind::ConnectionAborted
            });
            self.body = Cursor::new(body?);
        }
        self.body.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.body.consume(amount);
    }
}

impl Read for Reply {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.body.read(into)
    }
}
