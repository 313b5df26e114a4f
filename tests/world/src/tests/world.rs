use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{as_rig, token_world};
use crate::{
    Ci, Options, World,
    ports::{Port, Ports},
};

#[tokio::test]
async fn the_description_has_its_published_keys() {
    let world = World::start(Options::default()).await;
    let description = json!(world.description());
    let mut keys: Vec<_> = description.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    assert_eq!(
        keys.join(" "),
        "config discord_channel discord_tokens discord_url env github_log github_url model_log repo rig \
         temporal temporal_address tokens webhook_secret webhook_url"
    );
    assert!(!world.description().env.contains_key("GITHUB_TOKEN"));
    assert_eq!(world.dir().metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[tokio::test]
async fn the_log_tells_rig_from_the_maintainer_whose_account_it_shares() {
    let world = token_world(Ci::Manual).await;
    world.maintainer().get("/user").await;
    as_rig(&world).get("issues?state=all").await;

    let log = std::fs::read_to_string(&world.description().github_log).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let fields = |line: &Value| json!(["method", "path", "status", "actor", "by_rig"].map(|key| &line[key]));
    assert_eq!(fields(&lines[0]), json!(["GET", "/user", 200, "maintainer", false]));
    assert_eq!(fields(&lines[1]), json!(["GET", "/repos/acme/app/issues", 200, "maintainer", true]));
    assert!(lines[0]["time"].as_f64() < lines[1]["time"].as_f64());
}

#[test]
fn a_reserved_port_is_free_for_its_server_but_not_for_another_world() {
    let ports = Ports::reserve().unwrap();
    assert!(Port::claim(ports.http.address().port()).is_none());
    assert!(std::net::TcpListener::bind(ports.http.address()).is_ok());
}
