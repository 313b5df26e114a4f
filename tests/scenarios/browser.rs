//! Headless Chromium, as a person at the dashboard.

use fantoccini::{
    Client, ClientBuilder, Locator,
    actions::{InputSource, KeyAction, KeyActions},
};
use hyper_util::client::legacy::connect::HttpConnector;
use rig_world::{Port, Process, Tools, eventually};
use serde_json::{Value, json};

use crate::story::*;

pub struct Browser {
    client: Client,
    site: String,
    devtools: String,
    _driver: Process,
    _port: Port,
}

impl Browser {
    pub async fn start(story: &Story) -> Self {
        let port = Port::reserve().unwrap();
        let mut driver = story.bare_command("chromedriver".as_ref());
        driver.arg(format!("--port={}", port.address().port())).env("TMPDIR", story.dir());
        let (driver, url) = (story.spawn(driver), format!("http://{}", port.address()));
        eventually("chromedriver", async || driver.output().contains("successfully").then_some(())).await;

        // Over a pipe, the browser ends with its driver.
        let mut args = vec![
            "--headless",
            "--remote-debugging-pipe",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
        ];
        args.extend([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--lang=en-US",
        ]);
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": args } }).as_object().unwrap().clone();
        let client =
            ClientBuilder::new(HttpConnector::new()).capabilities(wanted).connect(&url).await.unwrap();
        let devtools =
            format!("{url}/session/{}/goog/cdp/execute", client.session_id().await.unwrap().unwrap());
        let browser = Self { client, site: story.rig_url(), devtools, _driver: driver, _port: port };
        browser.look_like("light", 1280, 860).await;
        browser
    }

    /// A path of the dashboard's, or a whole URL.
    pub async fn open(&self, address: &str) {
        self.client
            .goto(&if address.starts_with('/') { format!("{}{address}", self.site) } else { address.into() })
            .await
            .unwrap();
    }

    pub async fn run(&self, script: &str) -> Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }

    /// Without reloading, so whatever comes later comes live. A hidden element has an `innerText` too, and does
    /// not count.
    pub async fn sees(&self, selector: &str, words: &str) {
        let script = format!(
            "return [...document.querySelectorAll({selector:?})].filter(it => it.checkVisibility()).map(it => it.innerText).join('\\n')"
        );
        let has_them = async || {
            text(&self.client.execute(&script, Vec::new()).await.ok()?).contains(words).then_some(())
        };
        eventually(&format!("{words:?} in {selector}"), has_them).await;
    }

    /// As a request's header has them.
    pub async fn cookies(&self) -> String {
        self.client
            .get_all_cookies()
            .await
            .unwrap()
            .iter()
            .map(|it| format!("{}={}; ", it.name(), it.value()))
            .collect()
    }

    pub async fn count(&self, selector: &str) -> usize {
        self.client.find_all(Locator::Css(selector)).await.unwrap().len()
    }

    /// A link or a button, by how its words begin. A live page may replace it under the pointer.
    pub async fn press(&self, words: &str) {
        let path = format!(
            "//*[self::a or self::button or self::summary][starts-with(normalize-space(), {words:?})]"
        );
        eventually(&format!("to press {words:?}"), async || {
            self.client.find(Locator::XPath(&path)).await.ok()?.click().await.ok()
        })
        .await;
    }

    pub async fn fill(&self, selector: &str, words: &str) {
        let field = self.client.find(Locator::Css(selector)).await.unwrap();
        field.clear().await.ok();
        field.send_keys(words).await.unwrap();
    }

    pub async fn type_keys(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        self.client
            .perform_actions(strokes.fold(KeyActions::new("keys".into()), KeyActions::then))
            .await
            .unwrap();
    }

    /// Presses Tab until the focus is on something with these words, or of this name.
    pub async fn tab_to(&self, words: &str) {
        for _ in 0..80 {
            self.type_keys(&fantoccini::key::Key::Tab.to_string()).await;
            let focus = self.run("const it = document.activeElement; return it.name || it.innerText").await;
            if text(&focus).starts_with(words) {
                return;
            }
        }
        panic!("the keyboard does not reach {words:?}");
    }

    /// Sends a form that no page offers this person, and answers with the status.
    pub async fn post(&self, path: &str, form: &str) -> Value {
        self.run(&format!("return fetch({path:?}, {{ method: 'POST', body: new URLSearchParams({form:?}) }}).then(it => it.status)")).await
    }

    async fn look_like(&self, scheme: &str, width: u32, height: u32) {
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        for (command, params) in [("setEmulatedMedia", media), ("setDeviceMetricsOverride", metrics)] {
            let request = rig_world::client()
                .unwrap()
                .post(&self.devtools)
                .json(&json!({ "cmd": format!("Emulation.{command}"), "params": params }));
            request.send().await.unwrap().error_for_status().unwrap();
        }
    }

    /// The page must pass axe and fit its window, dark on a phone and light on a desk. With `SCREENSHOTS=FOLDER`, it
    /// is checked in all four looks, and each is kept there.
    pub async fn inspect(&self, name: &str) {
        self.run(
            &std::fs::read_to_string(Tools::find().unwrap().package_file("axe-core/axe.min.js")).unwrap(),
        )
        .await;
        let folder = std::env::var("SCREENSHOTS").ok();
        let looks = [("light", 390), ("dark", 1280), ("dark", 390), ("light", 1280)];
        for (scheme, width) in looks.into_iter().skip(if folder.is_some() { 0 } else { 2 }) {
            self.look_like(scheme, width, 860).await;
            let faults = "return axe.run().then(it => it.violations.map(it => [it.id, it.nodes.map(it => it.html + it.failureSummary)]))";
            assert_eq!(self.run(faults).await, json!([]), "{name}, {scheme} at {width}");
            let size = self.run("const it = document.documentElement; return [it.scrollWidth - it.clientWidth, it.scrollHeight]").await;
            assert_eq!(size[0], 0, "{name} is too wide at {width}");
            if let Some(folder) = &folder {
                self.look_like(scheme, width, size[1].as_u64().unwrap() as u32).await;
                std::fs::write(
                    format!("{folder}/{name}-{scheme}-{width}.png"),
                    self.client.screenshot().await.unwrap(),
                )
                .unwrap();
            }
        }
    }

    pub async fn close(self) {
        self.client.close().await.unwrap();
    }
}
