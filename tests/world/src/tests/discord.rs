use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use twilight_model::channel::thread::ThreadsListing;
use twilight_model::channel::{Channel, Message};
use twilight_model::user::CurrentUser;

use super::token_world;
use crate::{
    Ci, World,
    discord::{BOT, MAINTAINER, TASKS_CHANNEL},
    loopback,
};

struct Client {
    url: String,
    authorization: String,
}

impl Client {
    fn new(world: &World, authorization: &str) -> Self {
        Self { url: world.discord().url(), authorization: authorization.to_owned() }
    }

    fn bot(world: &World) -> Self {
        Self::new(world, &format!("Bot {}", BOT.token))
    }

    fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let request =
            loopback::client().unwrap().request(method.parse().unwrap(), format!("{}{path}", self.url));
        request.header("authorization", &self.authorization)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> T {
        self.request("GET", path).send().await.unwrap().json().await.unwrap()
    }

    async fn send<T: DeserializeOwned>(&self, method: &str, path: &str, body: Value) -> T {
        self.request(method, path).json(&body).send().await.unwrap().json().await.unwrap()
    }

    async fn say(&self, body: Value) -> Message {
        self.send("POST", &messages(), body).await
    }

    async fn error_code(&self, method: &str, path: &str, body: Value) -> Value {
        self.send::<Value>(method, path, body).await["code"].take()
    }
}

fn messages() -> String {
    format!("/channels/{TASKS_CHANNEL}/messages")
}

#[tokio::test]
async fn a_message_gets_one_thread_which_shares_its_id() {
    let world = token_world(Ci::Manual).await;
    let (bot, maintainer) = (Client::bot(&world), Client::new(&world, MAINTAINER.token));
    let starter = bot.say(json!({ "content": "A new item" })).await;
    let (path, name) = (format!("{}/{}", messages(), starter.id), json!({ "name": "acme/app#1" }));

    let thread: Channel = bot.send("POST", &format!("{path}/threads"), name.clone()).await;
    assert_eq!(thread.id.get(), starter.id.get());
    assert_eq!(bot.error_code("POST", &format!("{path}/threads"), name).await, 160004);
    assert_eq!(bot.get::<Message>(&path).await.thread.as_ref(), Some(&thread));
    let active: ThreadsListing =
        bot.get(&format!("/guilds/{}/threads/active", thread.guild_id.unwrap())).await;
    assert_eq!(active.threads[0].id, thread.id);

    let reply: Message = maintainer
        .send("POST", &format!("/channels/{}/messages", thread.id), json!({ "content": "Hi" }))
        .await;
    assert!(starter.author.bot && !reply.author.bot);
    assert_eq!(world.discord().threads()[0].messages[0].author, "maintainer");
    assert_eq!(maintainer.error_code("PATCH", &path, json!({ "content": "Mine" })).await, 50005);
    assert!(
        bot.send::<Message>("PATCH", &path, json!({ "content": "Edited" })).await.edited_timestamp.is_some()
    );
}

#[tokio::test]
async fn pages_are_newest_first_even_after_a_cursor() {
    let world = token_world(Ci::Manual).await;
    let bot = Client::bot(&world);
    let mut ids = Vec::new();
    for content in ["a", "b", "c", "d"] {
        ids.push(bot.say(json!({ "content": content })).await.id);
    }
    for (cursor, expected) in
        [(String::new(), "dc"), (format!("&after={}", ids[0]), "cb"), (format!("&before={}", ids[2]), "ba")]
    {
        let page: Vec<Message> = bot.get(&format!("{}?limit=2{cursor}", messages())).await;
        assert_eq!(page.into_iter().map(|message| message.content).collect::<String>(), expected);
    }
}

#[tokio::test]
async fn mentions_ping_unless_they_are_disallowed() {
    let world = token_world(Ci::Manual).await;
    let content = format!("@everyone <@{}>", MAINTAINER.id);
    let cases = [
        (Value::Null, (true, 1)),
        (json!({ "parse": [] }), (false, 0)),
        (json!({ "parse": [], "users": [MAINTAINER.id.to_string()] }), (false, 1)),
    ];
    for (allowed, expected) in cases {
        let message =
            Client::bot(&world).say(json!({ "content": content, "allowed_mentions": allowed })).await;
        assert_eq!((message.mention_everyone, message.mentions.len()), expected);
    }
}

#[tokio::test]
async fn a_nonce_prevents_a_repeat_only_when_enforced() {
    let world = token_world(Ci::Manual).await;
    let bot = Client::bot(&world);
    let body = |enforce| json!({ "content": "Once", "nonce": "n1", "enforce_nonce": enforce });
    let first = bot.say(body(true)).await;

    let form = format!(
        "--b\r\nContent-Disposition: form-data; name=\"payload_json\"\r\n\r\n{}\r\n--b--",
        body(true)
    );
    let request = bot.request("POST", &messages()).header("content-type", "multipart/form-data; boundary=b");
    assert_eq!(request.body(form).send().await.unwrap().json::<Message>().await.unwrap().id, first.id);
    assert_ne!(bot.say(body(false)).await.id, first.id);
}

#[tokio::test]
async fn refusals_have_discords_codes() {
    let world = token_world(Ci::Manual).await;
    let bot = Client::bot(&world);
    assert!(bot.get::<CurrentUser>("/users/@me").await.bot);
    assert_eq!(
        Client::new(&world, BOT.token).request("GET", "/users/@me").send().await.unwrap().status(),
        401
    );
    assert_eq!(bot.error_code("POST", &messages(), json!({ "content": "x".repeat(2001) })).await, 50035);
    assert_eq!(bot.error_code("POST", &messages(), json!({ "content": " " })).await, 50006);
    assert_eq!(bot.error_code("POST", "/channels/1/messages", json!({ "content": "Hi" })).await, 10003);

    world.discord().set_outage(true);
    assert_eq!(bot.request("GET", "/users/@me").send().await.unwrap().status(), 503);
    world.discord().set_outage(false);
    assert_eq!(
        bot.get::<Channel>(&format!("/channels/{TASKS_CHANNEL}")).await.name.as_deref(),
        Some("tasks")
    );
}
