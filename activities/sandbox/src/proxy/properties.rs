//! What holds of the proxy, whatever bytes a sandbox sends it.

use std::time::Duration;

use proptest::{collection::vec, prelude::*, sample::select, test_runner::TestRunner};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use super::{Routes, Target, tests::unconfined_workspace};

/// Random text seldom has a parser's own words, so they are mixed in.
fn mixed(words: &'static str, most: usize) -> impl Strategy<Value = String> {
    let word = select(words.split('|').map(String::from).collect::<Vec<_>>());
    vec(prop_oneof![12 => word, 1 => ".{0,3}"], 0..most).prop_map(|pieces| pieces.concat())
}

fn authority() -> impl Strategy<Value = String> {
    mixed("a.test|A.TEST|b|.|:|443|99999|@|[|]|::1|0x7f|1|%2e|%00|xn--|\\|/|?|#|*|。", 7)
}

proptest! {
    #[test]
    fn a_host_has_one_spelling_and_matches_only_its_own_pattern(typed in authority()) {
        if let Some(target) = Target::parse(&typed) {
            prop_assert_eq!(Target::parse(&target.to_string()), Some(target.clone()));
            prop_assert_eq!(target.matches(&["a.test".into()]), target.host == "a.test");
        }
    }
}

/// With no route, the proxy resolves no name and makes no connection.
#[test]
fn a_proxy_with_no_route_refuses_every_request_and_goes_on_answering() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (_folder, workspace) = runtime.block_on(unconfined_workspace());
    let proxy = runtime.block_on(workspace.start_proxy(Routes::default())).unwrap();
    let (port, token) = (proxy.endpoint.port, &proxy.endpoint.token);

    let start = select(vec!["GET http://", "POST https://", "CONNECT ", "POST /", "OPTIONS ", "GET a://"]);
    let path = mixed("/|model|/mcp/|..|?|%2f|#", 4);
    let rest = mixed(
        "host: a|content-length: |transfer-encoding: chunked|upgrade: h2c|0|5|-1|\r\n|\r\n\r\n|GET / HTTP/1.1",
        8,
    );
    let check = |(start, authority, path, rest)| {
        let request = format!("{start}{authority}{path} HTTP/1.1\r\nx-api-key: {token}\r\n{rest}\r\n\r\n");
        let exchange = async {
            let (mut stream, mut status) = (TcpStream::connect(("127.0.0.1", port)).await?, [0; 10]);
            // A long run would otherwise use up the ports.
            stream.set_zero_linger()?;
            stream.write_all(request.as_bytes()).await?;
            stream.read_exact(&mut status).await.map(|_| status)
        };
        let status = runtime.block_on(async { timeout(Duration::from_secs(60), exchange).await })??;
        prop_assert_eq!(&status, b"HTTP/1.1 4");
        Ok(())
    };
    TestRunner::default().run(&(start, authority(), path, rest), check).unwrap();
}
