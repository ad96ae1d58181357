//! MinIO on loopback, and a proxy in front of it that delays, counts and spoils requests.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::process::isolated;
use crate::{Tools, cache_folder, run, scratch, temporary_file, temporary_folder};

/// Runs its arguments until its standard input closes.
const SUPERVISOR: &str = r#""$@" >/dev/null 2>&1 & read -r line; kill -9 $!; wait"#;

/// A server with one bucket, `backups`.
#[derive(Debug)]
pub struct ObjectStore {
    address: SocketAddr,
    supervisor: Child,
    _folder: TempDir,
}

fn listen() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

impl ObjectStore {
    /// The ID of its only key.
    pub const KEY: &str = "key-of-the-tests";
    /// That key's secret.
    pub const SECRET: &str = "secret-of-the-tests";

    /// Starts one, and waits until it answers.
    pub fn start() -> Self {
        let installed = Some(cache_folder().join("minio/bin/minio")).filter(|path| path.exists());
        let (folder, address) = (temporary_folder(), listen().local_addr().unwrap());
        let supervisor = isolated("sh")
            .args(["-c", SUPERVISOR, "supervisor"])
            .arg(installed.unwrap_or("minio".into()))
            .args(["server", "--address", &address.to_string()])
            .arg(folder.path().join("data"))
            .envs([
                ("MINIO_ROOT_USER", Self::KEY),
                ("MINIO_ROOT_PASSWORD", Self::SECRET),
            ])
            .envs([
                ("MINIO_UPDATE", "off"),
                ("MINIO_BROWSER", "off"),
                ("MINIO_CALLHOME_ENABLE", "off"),
            ])
            .env("HOME", folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(scratch::lease())
            .process_group(0)
            .spawn()
            .unwrap();
        let store = Self {
            address,
            supervisor,
            _folder: folder,
        };
        let is_ready = |_| {
            thread::sleep(Duration::from_millis(100));
            store
                .curl()
                .args(["--request", "PUT", &store.url("")])
                .output()
                .unwrap()
                .status
                .success()
        };
        assert!(
            (0..600).any(is_ready),
            "MinIO did not start: run tests/run, which installs it"
        );
        store
    }

    fn url(&self, key: &str) -> String {
        format!("http://{}/backups/{key}", self.address)
    }

    fn curl(&self) -> Command {
        let mut command = isolated("curl");
        command.args([
            "--disable",
            "--silent",
            "--show-error",
            "--fail",
            "--fail-early",
            "--noproxy",
            "*",
        ]);
        command.args([
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]);
        command.args(["--user", &format!("{}:{}", Self::KEY, Self::SECRET)]);
        command
    }

    /// Uploads a file, or the files below a folder, and returns the `s3://` path of `key`.
    pub fn upload(&self, path: &Path, key: &str) -> String {
        let (mut waiting, mut list) = (vec![(path.to_owned(), key.to_owned())], String::new());
        while let Some((path, key)) = waiting.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => waiting.extend(
                    (entries.map(Result::unwrap))
                        .map(|it| (it.path(), format!("{key}/{}", it.file_name().display()))),
                ),
                Err(_) => list += &format!("upload-file = {path:?}\nurl = {:?}\n", self.url(&key)),
            }
        }
        run(self
            .curl()
            .arg("--config")
            .arg(temporary_file(&list).path()));
        format!("s3://backups/{key}")
    }

    /// A proxy that asks `react` about each request, given its first line.
    pub fn proxy(&self, react: impl Fn(&str) -> Reaction + Send + Sync + 'static) -> Proxy {
        let (listener, server, react) = (listen(), self.address, Arc::new(react));
        let proxy = Proxy {
            address: listener.local_addr().unwrap(),
            bytes: Arc::default(),
        };
        let bytes = proxy.bytes.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (react, bytes) = (react.clone(), bytes.clone());
                thread::spawn(move || relay(&client, server, &*react, &bytes));
            }
        });
        proxy
    }
}

impl Drop for ObjectStore {
    fn drop(&mut self) {
        let _ = self.supervisor.wait();
    }
}

/// What becomes of a request.
#[derive(Clone, Copy, Debug)]
pub enum Reaction {
    /// It is passed on, after this long.
    Pass(Duration),
    /// It gets this status, and a body that repeats the request.
    Refuse(u16),
    /// Its connection is closed, after half of the answer.
    HangUp,
}

/// Another way to an [`ObjectStore`].
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    bytes: Arc<AtomicU64>,
}

impl Proxy {
    /// The binary with space-separated `arguments`, the endpoint and the keys, so that it asks no other address.
    pub fn tools(&self, arguments: &str) -> Tools {
        Tools::new(arguments)
            .variable("AWS_ENDPOINT_URL", format!("http://{}", self.address))
            .variable("AWS_ACCESS_KEY_ID", ObjectStore::KEY)
            .variable("AWS_SECRET_ACCESS_KEY", ObjectStore::SECRET)
            .variable("NO_PROXY", "127.0.0.1")
    }

    /// How many bytes have been answered since this was last asked.
    pub fn take_bytes(&self) -> u64 {
        self.bytes.swap(0, Ordering::Relaxed)
    }
}

/// The lines of a request or an answer, up to its body.
fn head_of(stream: &mut impl BufRead) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream
            .read_line(&mut head)
            .ok()
            .filter(|&count| count > 0)?;
    }
    Some(head)
}

/// Serves one connection. Requests have no body, and MinIO gives the length of each answer.
fn relay(
    mut client: &TcpStream,
    server: SocketAddr,
    react: &dyn Fn(&str) -> Reaction,
    bytes: &AtomicU64,
) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let (mut requests, mut answers) = (
        BufReader::new(client),
        BufReader::new(TcpStream::connect(server).ok()?),
    );
    loop {
        let request = head_of(&mut requests)?;
        let reaction = react(request.lines().next()?);
        match reaction {
            Reaction::Pass(delay) => thread::sleep(delay),
            Reaction::HangUp => {}
            Reaction::Refuse(status) => {
                let answer = format!(
                    "HTTP/1.1 {status} No\r\nContent-Length: {}\r\n\r\n{request}",
                    request.len()
                );
                client.write_all(answer.as_bytes()).ok()?;
                continue;
            }
        }
        answers.get_mut().write_all(request.as_bytes()).ok()?;
        let head = head_of(&mut answers)?;
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("Content-Length: ")?.parse::<u64>().ok());
        let is_cut = matches!(reaction, Reaction::HangUp);
        let length = length.expect("an answer has a length") / if is_cut { 2 } else { 1 };
        bytes.fetch_add(head.len() as u64 + length, Ordering::Relaxed);
        client.write_all(head.as_bytes()).ok()?;
        std::io::copy(&mut (&mut answers).take(length), &mut client).ok()?;
        if is_cut {
            return client.shutdown(Shutdown::Both).ok();
        }
    }
}
