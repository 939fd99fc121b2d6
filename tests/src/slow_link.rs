//! A way to the API server that is as slow as a distant one. Only time is added: TLS passes through.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;

use crate::Test;

/// A proxy on loopback, which takes no more connections once it is dropped.
pub struct SlowLink {
    /// The test's kubeconfig, with the proxy as its server.
    pub kubeconfig: String,
    pub round_trip: Duration,
    address: String,
    is_over: Arc<AtomicBool>,
}

impl Test {
    pub fn slow_link(&self, round_trip: Duration) -> SlowLink {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = self.server().trim_start_matches("https://").to_owned();

        let mut config: Value =
            serde_json::from_slice(&fs::read(&self.kubeconfig).unwrap()).unwrap();
        config["clusters"][0]["cluster"]["server"] = format!("https://{address}").into();
        let kubeconfig = self.write("../slow.kubeconfig", config.to_string()).display().to_string();

        let is_over = Arc::new(AtomicBool::new(false));
        let goes_on = Arc::clone(&is_over);
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !goes_on.load(Ordering::Relaxed)) {
                let (client, server) = (client.unwrap(), TcpStream::connect(&server).unwrap());
                // TCP's own handshake takes a round trip, before which nothing can be sent.
                let opened = Instant::now() + round_trip;
                relay(&client, &server, opened, round_trip / 2);
                relay(&server, &client, opened, round_trip / 2);
            }
        });
        SlowLink { kubeconfig, round_trip, address, is_over }
    }
}

impl Drop for SlowLink {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(&self.address);
    }
}

/// Passes each piece on `delay` after it came. Pieces are under way together, as on a wire.
fn relay(from: &TcpStream, to: &TcpStream, opened: Instant, delay: Duration) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, pieces) = channel();

    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now().max(opened) + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, piece) in pieces {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&piece).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
