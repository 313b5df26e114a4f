//! Running a CLI that speaks lines of JSON, for one turn.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::{
    StreamExt,
    future::BoxFuture,
    stream::{BoxStream, FuturesUnordered},
};
use rig_sandbox::{Confined, Workspace, process::last_words};
use serde_json::Value;
use tokio::{io::AsyncWriteExt, sync::mpsc, time::timeout};
use tokio_util::codec::{FramedRead, LinesCodec};

use crate::{Ending, Message};

const MAX_EVENT_BYTES: usize = 32 * 1024 * 1024;
/// How long an interrupted CLI has to save its session before it is killed.
const GRACE: Duration = Duration::from_secs(5);

/// One CLI's side of the protocol. It does no I/O of its own.
pub(crate) trait Dialogue<'a>: Send {
    /// Takes in a line of the CLI's.
    fn hear(&mut self, line: &str, out: &mut Outbox<'a>);

    fn tell(&mut self, message: Message, out: &mut Outbox<'a>);

    /// Whether there is nothing more to wait for.
    fn is_over(&self) -> bool;

    /// The last thing that the CLI is sent, whether or not its turn is over.
    fn interrupt(&self) -> Option<Value>;
}

/// What is to be written to the CLI.
#[derive(Default)]
pub(crate) struct Outbox<'a> {
    pub now: Vec<Value>,
    pub later: FuturesUnordered<BoxFuture<'a, Value>>,
}

pub(crate) struct Exit {
    pub is_clean: bool,
    /// Why rig interrupted the run, if it did.
    pub cut_short: Option<Ending>,
    /// The end of the CLI's standard error.
    pub errors: String,
}

impl Exit {
    /// A run that finished although it was interrupted counts.
    pub fn or(self, ending: Ending) -> Ending {
        self.cut_short.filter(|_| !matches!(ending, Ending::Output(_))).unwrap_or(ending)
    }
}

/// No process of the CLI's outlives this call.
pub(crate) async fn hold<'a>(
    workspace: &Workspace,
    command: Confined,
    dialogue: &mut impl Dialogue<'a>,
    mut messages: BoxStream<'a, Message>,
    mut stop: BoxFuture<'a, Ending>,
) -> Result<Exit> {
    let (mut running, exceeded) = workspace.spawn_capped(command).await.context("cannot start the agent")?;
    let errors = tokio::spawn(last_words(running.child.stderr.take()));
    let stdout = running.child.stdout.take().context("no output")?;
    let mut stdin = running.child.stdin.take().context("no input")?;
    let mut lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_EVENT_BYTES));
    // In a task of its own, so that a CLI which does not read holds nothing up.
    let (frames, mut unwritten) = mpsc::unbounded_channel::<Value>();
    tokio::spawn(async move {
        while let Some(frame) = unwritten.recv().await {
            stdin.write_all(format!("{frame}\n").as_bytes()).await.ok();
        }
    });

    let (mut out, mut cut_short) = (Outbox::default(), None);
    let talk = async {
        while cut_short.is_none() && !dialogue.is_over() {
            out.now.drain(..).for_each(|frame| drop(frames.send(frame)));
            tokio::select! {
                biased;
                why = &mut stop => cut_short = Some(why),
                line = lines.next() => match line {
                    Some(Ok(line)) => dialogue.hear(&line, &mut out),
                    _ => break,
                },
                Some(answer) = out.later.next() => out.now.push(answer),
                Some(message) = messages.next() => dialogue.tell(message, &mut out),
            }
        }
        dialogue.interrupt().map(|frame| frames.send(frame));
        // The CLI exits once its input is closed.
        drop(frames);
        let hear_it_out = async {
            while let Some(Ok(line)) = lines.next().await {
                dialogue.hear(&line, &mut out);
            }
        };
        timeout(GRACE, hear_it_out).await.ok();
    };
    let passed_cap = tokio::select! { () = talk => None, cap = exceeded => Some(cap) };

    // What has passed a cap is still growing, so it gets no grace.
    let grace = if passed_cap.is_some() { Duration::ZERO } else { GRACE };
    let exit = timeout(grace, running.child.wait()).await.ok().transpose()?;
    running.end().await?;
    Ok(Exit {
        is_clean: exit.is_some_and(|exit| exit.success()),
        cut_short: passed_cap.map(Ending::Capped).or(cut_short),
        errors: timeout(GRACE, errors).await.ok().transpose()?.unwrap_or_default(),
    })
}
