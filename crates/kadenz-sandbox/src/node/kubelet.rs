//! The kubelet endpoints behind `kubectl logs` and `kubectl exec`.
//!
//! The TLS handshake demands a client certificate, and the API server holds the only one. `exec`
//! speaks the WebSocket protocols `v4.channel.k8s.io` and `v5.channel.k8s.io`, and not SPDY.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE,
};
use hyper::server::conn::http1;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails};
use kube::Client;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};

use super::api::{self, Kind};
use super::exec;
use crate::credentials::{self, CA, SERVER_CERT, SERVER_KEY};
use crate::error::{BoxError, Error};
use crate::folder::Folder;

type Fallible<T> = Result<T, BoxError>;
type Reply = Response<Full<Bytes>>;

const LOG: &str = "sandbox.kadenz.dev/log";
const LOG_LINE: &str =
    "This pod is simulated by the kadenz sandbox: no container runs, so it has no logs.\n";
const PROTOCOLS: [&str; 2] = ["v5.channel.k8s.io", "v4.channel.k8s.io"];
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const FRAME_BYTES: usize = 32 << 10;
const CLOSE_DEADLINE: Duration = Duration::from_secs(60);

pub(super) fn tls(folder: &Folder) -> Result<TlsAcceptor, Error> {
    let config = || -> Fallible<_> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(folder.path(CA))?)?;
        let clients =
            WebPkiClientVerifier::builder_with_provider(roots.into(), credentials::crypto())
                .build()?;
        let chain = vec![CertificateDer::from_pem_file(folder.path(SERVER_CERT))?];
        Ok(rustls::ServerConfig::builder_with_provider(credentials::crypto())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(folder.path(SERVER_KEY))?)?)
    };
    config().map(|config| Arc::new(config).into()).map_err(Error::NodeCertificates)
}

pub(super) async fn serve(listener: TcpListener, tls: TlsAcceptor, client: Client) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (tls, client) = (tls.clone(), client.clone());
        tokio::spawn(async move {
            let stream = TokioIo::new(tls.accept(stream).await?);
            let service =
                hyper::service::service_fn(move |request| answer(request, client.clone()));
            Fallible::Ok(
                http1::Builder::new().serve_connection(stream, service).with_upgrades().await?,
            )
        });
    }
}

async fn answer(request: Request<Incoming>, client: Client) -> Result<Reply, Infallible> {
    let path = request.uri().path().to_owned();
    Ok(match path.split('/').collect::<Vec<_>>().as_slice() {
        ["", "containerLogs", namespace, pod, _] => log(&request, &client, namespace, pod)
            .await
            .unwrap_or_else(|error| plain(StatusCode::NOT_FOUND, &error.to_string())),
        ["", "exec", namespace, pod, _] => upgrade(request, &client, namespace, pod)
            .await
            .unwrap_or_else(|error| plain(StatusCode::BAD_REQUEST, &error.to_string())),
        _ => plain(StatusCode::NOT_FOUND, "the simulated node serves only logs and exec"),
    })
}

async fn log(
    request: &Request<Incoming>,
    client: &Client,
    namespace: &str,
    pod: &str,
) -> Fallible<Reply> {
    let pod = api::get(client, Kind::Pod, namespace, pod).await?.ok_or("the pod is gone")?;
    let text = kadenz_object::annotation(&pod, LOG).unwrap_or(LOG_LINE);
    let lines: Vec<_> = text.split_inclusive('\n').collect();

    let mut query = url::form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
    let tail = query.find(|(key, _)| key == "tailLines").and_then(|(_, it)| it.parse().ok());
    let skipped = lines.len().saturating_sub(tail.unwrap_or(usize::MAX));
    Ok(plain(StatusCode::OK, &lines.into_iter().skip(skipped).collect::<String>()))
}

fn plain(status: StatusCode, text: &str) -> Reply {
    let mut reply = Response::new(Full::from(text.to_owned()));
    *reply.status_mut() = status;
    reply
}

async fn upgrade(
    mut request: Request<Incoming>,
    client: &Client,
    namespace: &str,
    pod: &str,
) -> Fallible<Reply> {
    let upgraded = hyper::upgrade::on(&mut request);
    let headers = request.headers();
    let offers =
        headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    let offers: Vec<_> = offers.flat_map(|value| value.split(',')).map(str::trim).collect();
    let protocol = PROTOCOLS.into_iter().find(|protocol| offers.contains(protocol));
    let (protocol, key) = protocol
        .zip(headers.get(SEC_WEBSOCKET_KEY))
        .ok_or("the simulated node serves exec over WebSocket only (kubectl 1.30 or newer)")?;

    let pod = api::get(client, Kind::Pod, namespace, pod).await?.ok_or("the pod is gone")?;
    let query: Vec<_> =
        url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).collect();
    let values = |name: &str| -> Vec<&str> {
        query.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_ref()).collect()
    };
    let outcome = exec::run(&pod, &values("command"));
    tokio::spawn(stream(
        upgraded,
        frames(outcome, values("output") == ["1"], values("error") == ["1"]),
    ));

    Ok(Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()))
        .header(SEC_WEBSOCKET_PROTOCOL, protocol)
        .body(Full::default())?)
}

/// Each frame starts with the number of its channel. The exit status comes last.
fn frames(outcome: Result<Vec<u8>, exec::NonZeroExit>, stdout: bool, stderr: bool) -> Vec<Vec<u8>> {
    let (channel, wanted, output, status) = match outcome {
        Ok(output) => (STDOUT, stdout, output, exit_status(0)),
        Err(exec::NonZeroExit { code, message }) => {
            (STDERR, stderr, message.into(), exit_status(code))
        }
    };
    let frame = |channel: u8, bytes: &[u8]| [&[channel], bytes].concat();
    let output = output.chunks(FRAME_BYTES).filter(|_| wanted).map(|chunk| frame(channel, chunk));
    output.chain([frame(STATUS, json!(status).to_string().as_bytes())]).collect()
}

fn exit_status(code: u8) -> Status {
    if code == 0 {
        return Status { status: Some("Success".into()), ..Status::default() };
    }
    let cause = StatusCause {
        reason: Some("ExitCode".into()),
        message: Some(code.to_string()),
        field: None,
    };
    Status {
        status: Some("Failure".into()),
        reason: Some("NonZeroExitCode".into()),
        message: Some(format!("command terminated with non-zero exit code: exit code {code}")),
        details: Some(StatusDetails { causes: Some(vec![cause]), ..StatusDetails::default() }),
        ..Status::default()
    }
}

async fn stream(upgraded: OnUpgrade, frames: Vec<Vec<u8>>) -> Fallible<()> {
    let mut socket =
        WebSocketStream::from_raw_socket(TokioIo::new(upgraded.await?), Role::Server, None).await;
    for frame in frames {
        socket.send(Message::binary(frame)).await?;
    }
    // kubectl takes a close without this code for a broken stream.
    socket.close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })).await?;
    // Hanging up with unread input would reset the connection, and could cut the output short.
    tokio::time::timeout(CLOSE_DEADLINE, async { while let Some(Ok(_)) = socket.next().await {} })
        .await?;
    Ok(())
}
