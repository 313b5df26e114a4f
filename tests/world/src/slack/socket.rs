//! Socket Mode.

use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::JoinSet;
use tokio_tungstenite::accept_hdr_async;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_util::task::AbortOnDropHandle;

use super::Shared;

pub async fn serve(workspace: Shared) -> Result<AbortOnDropHandle<()>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    workspace.lock().unwrap().socket_url = format!("ws://{}", listener.local_addr()?);
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            connections.spawn(converse(workspace.clone(), stream));
        }
    })))
}

#[allow(clippy::result_large_err, reason = "tungstenite chooses the callback's type")]
async fn converse(workspace: Shared, stream: TcpStream) -> Result<()> {
    let mut ticket = String::new();
    let note_ticket = |request: &Request, response: Response| {
        ticket = request.uri().query().unwrap_or_default().trim_start_matches("ticket=").to_owned();
        Ok(response)
    };
    let (mut socket, (sender, mut events)) =
        (accept_hdr_async(stream, note_ticket).await?, unbounded_channel());
    sender.send(json!({ "type": "hello", "num_connections": 1 }))?;
    {
        let mut workspace = workspace.lock().unwrap();
        ensure!(workspace.tickets.remove(&ticket), "the ticket is unknown, or used");
        workspace.sockets.push(sender);
        workspace.connections += 1;
    }
    loop {
        tokio::select! {
            event = events.recv() => match event {
                Some(event) => socket.send(Message::text(event.to_string())).await?,
                None => return Ok(()),
            },
            frame = socket.next() => match frame.transpose()? {
                Some(Message::Text(frame)) => {
                    let id = &serde_json::from_str::<Value>(&frame)?["envelope_id"];
                    workspace.lock().unwrap().unacknowledged.remove(id.as_str().unwrap_or_default());
                }
                Some(_) => {}
                None => return Ok(()),
            },
        }
    }
}
