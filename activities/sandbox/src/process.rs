//! Running a program to its end, within limits.

use std::{ffi::OsString, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

/// Also the largest pack of commits, and the largest transcript, that a checkpoint takes.
pub const MAX_OUTPUT: usize = 256 * 1024 * 1024;
const MAX_ERRORS: usize = 4096;
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// What is needed of the worker's environment to get through its network.
const NETWORK_VARIABLES: [&str; 11] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

pub fn network_variables() -> impl Iterator<Item = (&'static str, OsString)> {
    inherited(&NETWORK_VARIABLES)
}

pub fn inherited(names: &'static [&'static str]) -> impl Iterator<Item = (&'static str, OsString)> {
    names.iter().filter_map(|name| Some((*name, std::env::var_os(name)?)))
}

#[derive(Debug, thiserror::Error)]
#[error("its output is over {} MiB", MAX_OUTPUT >> 20)]
pub struct TooLarge;

pub struct Output {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    pub fn bytes(self) -> Result<Vec<u8>> {
        ensure!(
            self.code == Some(0),
            "{}",
            if self.stderr.is_empty() { "it failed without a word" } else { &self.stderr }
        );
        Ok(self.stdout)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }
}

pub async fn run(mut command: Command, input: &[u8]) -> Result<Output> {
    finish(&mut spawn(&mut command, None)?, input).await
}

pub(crate) async fn finish(child: &mut Child, input: &[u8]) -> Result<Output> {
    let (mut stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some(mut stdin) = stdin.take() {
            // A program may end without reading it all; its exit code tells.
            stdin.write_all(input).await.ok();
        }
        Ok(())
    };
    let read = async {
        let mut bytes = Vec::new();
        stdout.context("no output")?.take(MAX_OUTPUT as u64 + 1).read_to_end(&mut bytes).await?;
        ensure!(bytes.len() <= MAX_OUTPUT, TooLarge);
        Ok(bytes)
    };
    let finish = async {
        let ((), stdout, stderr) = tokio::try_join!(feed, read, async { Ok(last_words(stderr).await) })?;
        Ok(Output { code: child.wait().await?.code(), stdout, stderr })
    };
    tokio::time::timeout(TIME_LIMIT, finish).await.context("it did not end in 30 minutes")?
}

/// In `group`, or else a process group of its own, so that Ctrl-C at rig's terminal reaches rig alone.
pub(crate) fn spawn(command: &mut Command, group: Option<u32>) -> Result<Child> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.process_group(group.unwrap_or(0).try_into()?).kill_on_drop(true).spawn();
    child.with_context(|| format!("cannot run {:?}", command.as_std().get_program()))
}

/// Reads a stream to its end, and keeps the end.
pub async fn last_words(stream: Option<impl AsyncRead + Unpin>) -> String {
    let mut kept = Vec::new();
    if let Some(mut stream) = stream {
        while stream.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
            kept.drain(..kept.len().saturating_sub(MAX_ERRORS));
        }
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}
