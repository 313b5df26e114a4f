//! Input that is too large, too deep, too slow or cut off is refused or bounded, and no other item notices.

use rig_world::AgentRole;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::{intake::post_signed, story::*};

/// Answers with the status line.
async fn send_raw(story: &Story, length: usize, body: &str, hangs_up: bool) -> String {
    let mut stream = TcpStream::connect(story.rig_url().trim_start_matches("http://")).await.unwrap();
    let request =
        format!("POST /webhooks/github HTTP/1.1\r\nHost: rig\r\nContent-Length: {length}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).await.unwrap();
    if hangs_up {
        stream.shutdown().await.unwrap();
    }
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await.unwrap();
    line.trim().to_owned()
}

#[tokio::test]
async fn bad_webhooks_are_refused_while_an_issue_of_the_greatest_length_is_worked() {
    let story = Story::with_rig(apps()).await;
    let scripts = "עברית 漢字 🦀 \u{202e}ไทย\u{0301} ";
    let body: String = scripts.chars().cycle().take(65_536).collect();
    let refusals = async {
        let large = "x".repeat(300_000);
        let (slow, slow_and_large, huge, cut_off) = tokio::join!(
            send_raw(&story, 100, "{", false),
            send_raw(&story, 1_000_000, &large, false),
            send_raw(&story, 26 * 1024 * 1024, "", false),
            send_raw(&story, 100, "{", true),
        );
        assert_eq!([slow, slow_and_large], ["HTTP/1.1 408 Request Timeout"; 2]);
        assert_eq!([huge, cut_off], ["HTTP/1.1 413 Payload Too Large", "HTTP/1.1 400 Bad Request"]);
        for nested in ["[".repeat(1_000_000), format!(r#"{{"issue": {}"#, r#"{"a":"#.repeat(200_000))] {
            assert_eq!(post_signed(&story, "issues", "application/json", &nested).await, 400);
        }
    };
    let work = async {
        let issue = story.maintainer().open_issue(&scripts.repeat(10), &body).await;
        story.maintainer().add_label(issue, READY).await;
        story.approve_and_merge(issue).await;
    };
    tokio::join!(refusals, work);
    assert!(story.turns(AgentRole::Dev)[0].messages()[0].contains(body.trim_end()));
    story.finish().await;
}
