//! A proxy on loopback between kadenz and a test's sandbox, which misbehaves as it is told.
//!
//! It holds no credentials: kadenz's own pass through it.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, future, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::RETRY_AFTER;
use hyper::server::conn::http1;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use kadenz_tests::*;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsConnector;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;
type Body = UnsyncBoxBody<Bytes, hyper::Error>;
type FaultPlan = Box<dyn FnMut(&Call) -> Fault + Send>;

pub struct Call {
    /// The method and the path.
    pub line: String,
    /// For a write other than an Event: how many came before it under this plan.
    pub write: Option<usize>,
    pub is_watch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// The server never sees the request, and the client gets this status.
    Refuse(u16),
    /// As `Refuse(429)`, with so many seconds in `Retry-After`.
    Throttle(u64),
    /// The server carries the request out, and the connection breaks.
    LoseReply,
    /// The request is never answered. This is not counted as a fault.
    Ignore,
    /// The server sees the request only on [`Proxy::release`], if the client still waits.
    HoldRequest,
    /// The server carries the request out, and the client hears of it only on [`Proxy::release`].
    HoldReply,
    /// Each piece of a watch is so many milliseconds late.
    DelayEvents(u64),
    /// The watch breaks in place of its next event after so many.
    DropWatch(usize),
    /// The watch ends with 410 in place of its next event after so many.
    ExpireWatch(usize),
}

pub struct Proxy {
    /// The test's kubeconfig, with the proxy as its server.
    pub kubeconfig: String,
    pub address: SocketAddr,
    shared: Arc<Shared>,
    _runtime: tokio::runtime::Runtime,
}

struct Shared {
    server: String,
    tls: TlsConnector,
    plan: Mutex<FaultPlan>,
    writes: AtomicUsize,
    injected: AtomicUsize,
    /// Each request that the server has yet to answer holds a clone.
    under_way: Arc<()>,
    released: watch::Sender<()>,
    log: Mutex<Vec<String>>,
}

impl Proxy {
    #[allow(deprecated, reason = "ring is the one provider that kadenz links")]
    pub fn start(t: &Test) -> Self {
        let mut config: Value =
            serde_json::from_slice(&std::fs::read(&t.kubeconfig).unwrap()).unwrap();
        let authority = config.text("/clusters/0/cluster/certificate-authority-data");
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(&STANDARD.decode(authority).unwrap()).unwrap())
            .unwrap();
        let tls = rustls::ClientConfig::builder_with_provider(
            rustls::crypto::ring::default_provider().into(),
        );
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let shared = Arc::new(Shared {
            server: t.server().trim_start_matches("https://").into(),
            tls: Arc::new(tls.with_no_client_auth()).into(),
            plan: Mutex::new(Box::new(|_| Fault::None)),
            writes: 0.into(),
            injected: 0.into(),
            under_way: Arc::default(),
            released: watch::Sender::new(()),
            log: Mutex::default(),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        config["clusters"][0]["cluster"] = json!({"server": format!("http://{address}")});
        let kubeconfig =
            t.write(&format!("proxy-{}.kubeconfig", address.port()), config.to_string());
        runtime.spawn(shared.clone().serve(listener));
        Self { kubeconfig: kubeconfig.display().to_string(), address, shared, _runtime: runtime }
    }

    /// From now on `plan` gives each request its fault, and the counts start again.
    pub fn inject(&self, plan: impl FnMut(&Call) -> Fault + Send + 'static) {
        let mut current = self.shared.plan.lock().unwrap();
        *current = Box::new(plan);
        self.shared.writes.store(0, Ordering::SeqCst);
        self.shared.injected.store(0, Ordering::SeqCst);
    }

    pub fn stop_injecting(&self) {
        self.inject(|_| Fault::None);
    }

    pub fn writes(&self) -> usize {
        self.shared.writes.load(Ordering::SeqCst)
    }

    /// How many faults have really happened.
    pub fn injected(&self) -> usize {
        self.shared.injected.load(Ordering::SeqCst)
    }

    /// Whether the server has answered every request that was let through.
    pub fn is_idle(&self) -> bool {
        Arc::strong_count(&self.shared.under_way) == 1
    }

    pub fn release(&self) {
        self.shared.released.send_replace(());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the proxy's faults:\n  {}", self.shared.log.lock().unwrap().join("\n  "));
        } else {
            wait_until("the server has answered the proxy", || self.is_idle());
        }
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((client, _)) = listener.accept().await {
            let (shared, upstream) = (self.clone(), Arc::new(tokio::sync::Mutex::new(None)));
            let service = hyper::service::service_fn(move |request| {
                let (shared, upstream) = (shared.clone(), upstream.clone());
                async move { shared.answer(request, &mut *upstream.lock().await).await }
            });
            client.set_nodelay(true).unwrap();
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(client), service));
        }
    }

    fn choose_fault(&self, request: &Request<Incoming>) -> (Fault, String) {
        let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
        let writes = request.method() != Method::GET
            && !query.contains("dryRun")
            && !path.contains("/events");
        let mut plan = self.plan.lock().unwrap();
        let call = Call {
            line: format!("{} {path}", request.method()),
            write: writes.then(|| self.writes.fetch_add(1, Ordering::SeqCst)),
            is_watch: query.contains("watch=true"),
        };
        let fault = plan(&call);
        (fault, format!("{:.3} {fault:?} {}", jiff::Timestamp::now(), call.line))
    }

    fn record_fault(&self, note: &str) {
        self.log.lock().unwrap().push(note.into());
        self.injected.fetch_add(1, Ordering::SeqCst);
    }

    async fn hold(&self, note: &str) {
        let mut released = self.released.subscribe();
        self.record_fault(note);
        released.changed().await.unwrap();
    }

    /// An error breaks the client's connection.
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        upstream: &mut Option<SendRequest<Full<Bytes>>>,
    ) -> Fallible<Response<Body>> {
        let mut under_way = self.under_way.clone();
        let (fault, note) = self.choose_fault(&request);
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, Full::new(body.collect().await?.to_bytes()));
        if let Fault::Refuse(code) = fault {
            self.record_fault(&note);
            return Ok(refusal(code)?);
        } else if let Fault::Throttle(seconds) = fault {
            self.record_fault(&note);
            let mut response = refusal(429)?;
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
            return Ok(response);
        } else if fault == Fault::Ignore {
            drop(under_way);
            return future::pending().await;
        } else if fault == Fault::HoldRequest {
            drop(under_way);
            self.hold(&note).await;
            under_way = self.under_way.clone();
        }
        let mut sender = match upstream.take().filter(|sender| !sender.is_closed()) {
            Some(sender) => sender,
            None => self.connect().await?,
        };
        sender.ready().await?;
        // This outlives the client. The audit log gives 504 for a write whose sender hung up,
        // even if it was carried out.
        let exchange = tokio::spawn(async move {
            let response = sender.send_request(request).await;
            drop(under_way);
            (sender, response)
        });
        let (sender, response) = exchange.await?;
        *upstream = Some(sender);
        let response = response?;
        if fault == Fault::LoseReply {
            self.record_fault(&note);
            return Err("the reply is lost".into());
        } else if fault == Fault::HoldReply {
            self.hold(&note).await;
        }
        Ok(response.map(|body| self.relay(body, fault, note)))
    }

    async fn connect(&self) -> Fallible<SendRequest<Full<Bytes>>> {
        let socket = TcpStream::connect(&self.server).await?;
        socket.set_nodelay(true)?;
        let secured = self.tls.connect("127.0.0.1".try_into()?, socket).await?;
        let (sender, connection) = handshake(TokioIo::new(secured)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    fn relay(self: Arc<Self>, body: Incoming, fault: Fault, note: String) -> Body {
        let (limit, delay) = match fault {
            Fault::DelayEvents(delay) => (usize::MAX, Duration::from_millis(delay)),
            Fault::DropWatch(limit) | Fault::ExpireWatch(limit) => (limit, Duration::ZERO),
            _ => return body.boxed_unsync(),
        };
        if !delay.is_zero() {
            self.record_fault(&note);
        }
        let late = body.into_data_stream().then(move |piece| async move {
            tokio::time::sleep(delay).await;
            piece
        });
        // A piece that arrives between two events, once enough have passed, is lost with the watch.
        let passed = late.scan((0, true), move |(events, is_between), piece| {
            let is_over = *events >= limit && *is_between;
            if is_over {
                self.record_fault(&note);
            } else if let Ok(bytes) = &piece {
                *events += bytes.iter().filter(|byte| **byte == b'\n').count();
                *is_between = bytes.ends_with(b"\n");
            }
            future::ready((!is_over).then_some(piece))
        });
        let last = match fault {
            Fault::ExpireWatch(_) => {
                format!("{}\n", json!({"type": "ERROR", "object": status(410)}))
            }
            Fault::DropWatch(_) => r#"{"type": "MODIFIED", "obj"#.into(),
            _ => String::new(),
        };
        let pieces = passed.chain(stream::iter([Ok(last.into())]));
        StreamBody::new(pieces.map(|piece| piece.map(Frame::data))).boxed_unsync()
    }
}

fn refusal(code: u16) -> hyper::http::Result<Response<Body>> {
    let body = Full::new(status(code).to_string().into()).map_err(|never| match never {});
    Response::builder().status(code).body(body.boxed_unsync())
}

fn status(code: u16) -> Value {
    let reason = match code {
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        _ => "InternalError",
    };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason,
        "message": format!("the proxy answers {code}")})
}
