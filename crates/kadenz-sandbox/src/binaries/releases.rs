//! Downloading the servers from their projects' releases. Nothing becomes executable, or is
//! unpacked, before its SHA-256 matches the published one.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use kadenz_fetch::proxy::Rules;
use kadenz_fetch::{Access, Cache, Client, Limits};
use ring::digest::{Context, SHA256};

use crate::error::DownloadError;

const KUBERNETES: &str = "v1.34.3";
const ETCD: &str = "v3.6.5";
/// The servers are large, so a slow line may take long. One that falls silent fails sooner.
const LIMITS: Limits = Limits { bytes: 512 << 20, time: Duration::from_secs(6 * 3600) };

pub(super) struct Sites {
    /// Holds each server beside its `.sha256`.
    kubernetes: String,
    /// Holds `etcd_archive` and `SHA256SUMS`.
    etcd: String,
    etcd_archive: String,
    client: Client,
}

impl Sites {
    pub fn official() -> Result<Self, DownloadError> {
        let arch = match (OS, ARCH) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            _ => return Err(DownloadError::Platform { os: OS, arch: ARCH }),
        };
        Ok(Self {
            kubernetes: format!("https://dl.k8s.io/release/{KUBERNETES}/bin/linux/{arch}"),
            etcd: format!("https://github.com/etcd-io/etcd/releases/download/{ETCD}"),
            etcd_archive: format!("etcd-{ETCD}-linux-{arch}.tar.gz"),
            client: Client::new(LIMITS, Rules::from_env(), Cache::default()).https_only(),
        })
    }

    pub fn download(&self, target: &Path) -> Result<(), DownloadError> {
        for name in ["kube-apiserver", "kube-controller-manager"] {
            let url = format!("{}/{name}", self.kubernetes);
            let sum = self.text(&format!("{url}.sha256"))?;
            let mut file =
                self.verified(&url, sum.split_whitespace().next().unwrap_or_default(), target)?;
            install(&mut file, &target.join(name))
                .map_err(|source| DownloadError::Save { name, source })?;
        }

        let archive = &self.etcd_archive;
        let url = format!("{}/SHA256SUMS", self.etcd);
        let sums = self.text(&url)?;
        let mut listed = sums.lines().filter_map(|line| line.split_once(' '));
        let (sum, _) = listed
            .find(|(_, name)| name.trim().trim_start_matches('*') == archive)
            .ok_or_else(|| DownloadError::NoChecksum { sums: url, archive: archive.clone() })?;
        let file = self.verified(&format!("{}/{archive}", self.etcd), sum, target)?;
        unpack_etcd(file, target)
            .map_err(|source| DownloadError::Unpack { archive: archive.clone(), source })
    }

    fn save(&self, url: &str, out: &mut (impl Write + Send)) -> Result<(), DownloadError> {
        let parsed =
            url.parse().map_err(|source| DownloadError::Url { url: url.into(), source })?;
        self.client
            .save(&parsed, &Access::default(), out)
            .map_err(|error| DownloadError::Fetch(error.into()))
    }

    fn text(&self, url: &str) -> Result<String, DownloadError> {
        let mut bytes = Vec::new();
        self.save(url, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The download as a nameless file in `dir`, ready to be read.
    fn verified(&self, url: &str, expected: &str, dir: &Path) -> Result<File, DownloadError> {
        let unsaved = |source| DownloadError::Buffer { url: url.into(), source };
        let mut file = tempfile::tempfile_in(dir).map_err(unsaved)?;
        self.save(url, &mut file)?;
        let actual = sha256(&mut file).map_err(unsaved)?;
        if !actual.eq_ignore_ascii_case(expected) {
            return Err(DownloadError::Checksum(url.into()));
        }
        Ok(file)
    }
}

/// The digest of a whole file, which is left at its start.
fn sha256(file: &mut File) -> io::Result<String> {
    let mut digest = Context::new(&SHA256);
    let mut chunk = Vec::new();
    file.rewind()?;
    while Read::take(&*file, 1 << 20).read_to_end(&mut chunk)? > 0 {
        digest.update(&chunk);
        chunk.clear();
    }
    file.rewind()?;
    Ok(hex::encode(digest.finish()))
}

fn unpack_etcd(archive: File, target: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with("etcd") {
            return install(&mut entry, &target.join("etcd"));
        }
    }
    Err(io::Error::other("it holds no etcd"))
}

fn install(content: &mut impl Read, path: &Path) -> io::Result<()> {
    io::copy(content, &mut File::create(path)?)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;
    use crate::binaries::{NAMES, missing};

    type Files = BTreeMap<String, Vec<u8>>;

    fn release() -> Files {
        let sum = |bytes: &[u8]| hex::encode(ring::digest::digest(&SHA256, bytes));
        let mut archive =
            tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for name in ["etcdctl", "etcd"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            archive.append_data(&mut header, format!("etcd-v3/{name}"), name.as_bytes()).unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap();
        let sums = format!("{}  other.zip\n{}  etcd.tar.gz\n", sum(b""), sum(&archive));
        let mut files =
            Files::from([("/SHA256SUMS".into(), sums.into()), ("/etcd.tar.gz".into(), archive)]);
        for name in ["kube-apiserver", "kube-controller-manager"] {
            files.insert(format!("/{name}"), name.into());
            files.insert(format!("/{name}.sha256"), sum(name.as_bytes()).into());
        }
        files
    }

    fn serve(files: Files) -> Sites {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let file = files.get(head[0].split(' ').nth(1).unwrap());
                let (status, body) =
                    file.map_or(("404 Not Found", &[][..]), |body| ("200 OK", body));
                write!(
                    stream,
                    "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                )
                .unwrap();
                stream.write_all(body).unwrap();
            }
        });
        let client = Client::new(LIMITS, Rules::default(), Cache::default());
        Sites { kubernetes: url.clone(), etcd: url, etcd_archive: "etcd.tar.gz".into(), client }
    }

    #[test]
    fn a_release_is_downloaded_and_made_executable() {
        let dir = tempfile::tempdir().unwrap();
        serve(release()).download(dir.path()).unwrap();
        assert_eq!(missing(dir.path()), None);
        for name in NAMES {
            assert_eq!(fs::read_to_string(dir.path().join(name)).unwrap(), name);
        }
    }

    #[test]
    fn a_file_that_fails_its_checksum_is_not_kept() {
        for (file, program) in [("/kube-apiserver", "kube-apiserver"), ("/etcd.tar.gz", "etcd")] {
            let dir = tempfile::tempdir().unwrap();
            let mut files = release();
            files.get_mut(file).unwrap().push(0);
            let error = serve(files).download(dir.path()).unwrap_err().to_string();
            assert!(
                error.ends_with(&format!("{file} does not match its published checksum")),
                "{error}"
            );
            assert!(!dir.path().join(program).exists());
        }
    }

    #[test]
    fn a_missing_checksum_is_an_error() {
        let dir = tempfile::tempdir().unwrap();
        let mut files = release();
        files.remove("/SHA256SUMS");
        let error = serve(files).download(dir.path()).unwrap_err().to_string();
        assert!(error.contains("/SHA256SUMS") && error.contains("404"), "{error}");
    }
}
