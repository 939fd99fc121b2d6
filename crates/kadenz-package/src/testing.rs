//! What the tests of this crate share.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use kadenz_object::text;
use serde_json::Value;
use tempfile::TempDir;

use crate::plain::identity;
use crate::{Error, Files, HostEnv, Package};

/// A machine that has the programs of this one, and nothing else.
pub(crate) fn host() -> HostEnv {
    HostEnv::default().with_variables(std::env::var_os("PATH").map(|path| ("PATH", path)))
}

pub(crate) fn files(content: &[(&str, &str)]) -> Files {
    content.iter().map(|(name, text)| ((*name).to_owned(), text.as_bytes().to_vec())).collect()
}

pub(crate) fn folder(content: &[(&str, &str)]) -> TempDir {
    crate::folder::unpacked(&files(content)).unwrap()
}

pub(crate) fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

/// The objects that a package stores, in the order of its tasks.
pub(crate) fn objects(package: &Package) -> Vec<Value> {
    let resources = package.spec.tasks.iter().flat_map(|task| &task.spec.resources);
    resources
        .flat_map(|name| serde_json::from_slice::<Vec<Value>>(&package.files[name]).unwrap())
        .collect()
}

pub(crate) fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| text(object, "/metadata/name")).collect()
}

/// The messages of an error, with `root` left out of their paths.
pub(crate) fn messages(error: &Error, root: &TempDir) -> Vec<String> {
    let root = format!("{}/", root.path().display());
    error.problems().iter().map(|problem| problem.to_string().replace(&root, "")).collect()
}

/// A folder of real inputs, for conformance tests.
pub(crate) fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("KADENZ_CORPUS").expect("KADENZ_CORPUS names the corpus"))
        .join(path)
}

/// What a program prints; it must succeed.
pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Fails unless `objects` are those of `manifest`, in any order.
pub(crate) fn assert_same_objects(mut objects: Vec<Value>, manifest: &str) {
    let parsed = kadenz_object::yaml::objects(manifest).unwrap();
    let mut expected: Vec<_> = parsed.into_iter().map(|(_, object)| object).collect();
    for list in [&mut objects, &mut expected] {
        list.sort_by(|left, right| identity(left).cmp(&identity(right)));
    }
    assert!(!expected.is_empty());
    assert_eq!(names(&objects), names(&expected));
    assert!(objects == expected, "the same names, but other content");
}

/// A status with any further header lines, and a body.
pub(crate) type Answer = (String, Vec<u8>);

/// Serves HTTP on loopback until the test ends, and gives `host:port`. `answer` gets each request.
pub(crate) fn serve(answer: impl Fn(&str) -> Answer + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let mut request = String::new();
            while reader.read_line(&mut request).unwrap() > 2 {}
            let length = request
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let (status, body) = answer(&request);
            let head = format!(
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            (&stream).write_all(&[head.as_bytes(), &body].concat()).unwrap();
        }
    });
    address
}
