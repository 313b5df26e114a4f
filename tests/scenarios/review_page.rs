//! The dashboard's review page, and its pages for a parent, in Chromium.

use fantoccini::key::Key;
use rig_world::eventually;
use serde_json::json;

use crate::{
    browser::Browser,
    dashboard::{MARKUP, label, signed_in_as_the_operator},
    story::*,
};

/// The page takes the key only once the change has been up for a moment.
async fn approve_by_key(browser: &Browser) {
    eventually("the page to settle", async || (browser.run("return performance.now() - performance.getEntriesByType('navigation')[0].loadEventStart > 700").await == true).then_some(())).await;
    browser.type_keys("a").await;
}

#[tokio::test]
async fn a_stack_is_read_corrected_and_approved_by_keyboard() {
    let story = Story::with_rig(apps()).await;
    let script = format!("script: echo 'const a = \"{MARKUP}\";' > a.js; seq 500 > large.txt");
    let lower = label(&story, "Lower", &format!("{}{script}", screenshot_steps("The page"))).await;
    let upper = label(&story, "Upper", &format!("Blocked by #{lower}\nscript: echo one > b.txt")).await;
    let (_, first) = story.awaits_approval(upper).await;
    let browser = signed_in_as_the_operator(&story).await;
    browser.open("/review").await;
    browser.sees("#queue", "Upper").await;
    browser.sees("#queue li:first-child [aria-current]", "Lower").await;
    browser.sees(".added .string", MARKUP).await;
    assert_eq!(
        [browser.count(".file").await, browser.count(".file[open]").await, browser.count(".lines img").await],
        [2, 1, 0]
    );
    assert_eq!(browser.run("return document.querySelector('#brief img').naturalWidth").await, 1);
    browser.inspect("review").await;

    browser.type_keys("j").await;
    browser.sees("#brief", "It is stacked on").await;
    browser.sees(".file code", "b.txt").await;
    assert_eq!(browser.count(".file").await, 1, "it shows only its own change");
    browser.type_keys(&format!("cscript: echo two > c.txt{}{}", Key::Tab, Key::Enter)).await;
    browser.sees(".banner", "Sent.").await;
    let second = story.awaits_approval_after(upper, &first).await;
    browser.open(&format!("/review?item=acme/app%23{upper}")).await;
    browser.sees(".summary", &second[..7]).await;
    browser.press(&format!("Since I last looked, at {}", &first[..7])).await;
    browser.sees(".switch [aria-current]", "Since").await;
    browser.sees(".file code", "c.txt").await;
    assert_eq!(browser.count(".file").await, 1);

    // The page keeps the commit that it has shown, and no longer offers it.
    story.maintainer().put_file(&format!("rig/issue-{upper}"), "later.txt", "").await;
    let third = story.awaits_approval_after(upper, &second).await;
    browser.sees("#moved", "has moved on").await;
    assert_eq!(browser.count("#approve button:disabled").await, 1);
    browser.press("Look at it again").await;
    browser.sees(".summary", &third[..7]).await;
    approve_by_key(&browser).await;
    browser.sees(".summary", &id(lower)).await;
    approve_by_key(&browser).await;
    browser.sees("main", "Nothing waits for your approval").await;
    assert_eq!(story.completes(&id(upper)).await.phase, "done");

    browser.open("/").await;
    browser.sees("#news .links", "Lower").await;
    browser.inspect("board-with-news").await;
    browser.close().await;
    story.finish().await;
}

#[tokio::test]
async fn a_page_says_what_to_do_and_takes_no_message_that_it_would_drop() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let question = format!("{} Which one?", "Some background. ".repeat(300));
    let asks = maintainer.open_issue("سؤال", &format!("ask: {question}")).await;
    let parent = maintainer.open_issue("An epic", "").await;
    let child = &maintainer.issue(asks).await["id"];
    maintainer.post(&format!("issues/{parent}/sub_issues"), json!({ "sub_issue_id": child })).await;
    maintainer.add_label(parent, READY).await;
    let mut blockers = String::new();
    for number in 1..=6 {
        blockers +=
            &format!("Blocked by #{}\n", maintainer.open_issue(&format!("Blocker {number}"), "").await);
    }
    let parked = label(&story, "Parked", &blockers).await;
    story.status_when(&id(parent), "the parent to stall", |it| it.is_stalled).await;
    story.reaches(parked, "parked").await;

    let (browser, page) =
        (signed_in_as_the_operator(&story).await, |issue| format!("/items/acme/app/{issue}"));
    browser.open(&page(parent)).await;
    browser.sees(".standing .pill", "waiting").await;
    browser.sees(".relatives [dir=auto]", "سؤال").await;
    browser.sees("#facts", "Its sub-issues have cost $0.006").await;
    assert_eq!(browser.count("textarea").await, 0);
    assert_eq!(browser.post(&page(parent), "signal=HUMAN_MESSAGE&id=1&text=Hello").await, 409);
    browser.inspect("parent").await;

    browser.open(&page(parked)).await;
    browser.sees("#advice", "See that each has agent-ready").await;
    browser.sees(".relatives", "Blocker 6").await;
    assert_eq!(browser.count("[value=RESUME]").await, 0);
    // The issue itself is the first of the twenty that an agent may have to read.
    for number in 1..=20 {
        let status =
            browser.post(&page(parked), &format!("signal=HUMAN_MESSAGE&id=1&text=Note {number}")).await;
        assert_eq!(status, if number < 20 { 200 } else { 409 });
    }
    browser.sees("#unread .wrote", "Note 19").await;

    browser.open(&page(asks)).await;
    browser.sees(".log .said", "Which one?").await;
    browser.sees("#advice", "Answer in a message").await;
    let first = story.reaches(asks, "asking").await.session_id;
    maintainer.remove_label(asks, READY).await;
    story.completes(&id(asks)).await;
    maintainer.add_label(asks, READY).await;
    story
        .status_when(&id(asks), "another attempt", |it| it.phase == "asking" && it.session_id != first)
        .await;
    browser.sees("#facts", "Earlier attempts at this issue cost another $0.006").await;
    browser.open("/").await;
    browser.sees("[data-group=attention]", "سؤال").await;
    assert_eq!(browser.count(&format!(".items [href='{}']", page(asks))).await, 1);
    browser.close().await;
    story.finish().await;
}

/// An issue that has the agent run a script, and describe that as given.
fn described(title: &str, why: &str, script: &str, tests: Option<(&str, bool)>) -> String {
    let plan = tests.map(|(file, fixes_a_bug)| json!({ "command": "python3 -m unittest discover -v -s tests -t .", "files": [file], "fixes_a_bug": fixes_a_bug }));
    let output =
        json!({ "status": "ready", "message": why, "pr_title": title, "pr_body": why, "tests": plan });
    format!("first: {}; git add -A; git commit -qm '{title}'\noutput: {output}", script.replace('\n', "\\n"))
}

/// It also makes the README's picture, and prints how long the largest diff takes to open.
#[tokio::test]
#[ignore = "slow"]
async fn a_night_of_ten_pull_requests() {
    let story = Story::with_rig(apps()).await;
    let cart = "from decimal import Decimal\n\n\ndef total(lines, discount=Decimal(0)):\n    \"\"\"The price of a cart, in cents.\"\"\"\n    gross = sum(price * count for price, count in lines)\n    return int(gross * (1 - discount))\n";
    for (path, text) in [("shop/cart.py", cart), ("tests/__init__.py", ""), (".gitignore", "__pycache__")] {
        story.maintainer().put_file("main", path, text).await;
    }
    let fix = "sed -i 's/import Decimal/import ROUND_HALF_UP, Decimal/; s/return int(gross . (1 - discount))/net = gross * (1 - discount)\n    return int(net.quantize(1, ROUND_HALF_UP))/' shop/cart.py; \
        printf 'from decimal import Decimal\nfrom unittest import TestCase\n\nfrom shop.cart import total\n\n\nclass Total(TestCase):\n    def test_rounds_to_the_nearest_cent(self):\n        self.assertEqual(total([(999, 1)], Decimal(\"0.15\")), 849)\n        self.assertEqual(total([(995, 1)], Decimal(\"0.15\")), 846)\n' > tests/test_cart.py";
    let why = "A discounted total was cut off at the cent, so invoices came out one cent below the payment provider's. It is now rounded half up, as the provider does.";
    let first = label(
        &story,
        "Round discounted totals",
        &described(
            "Round discounted totals to the nearest cent",
            why,
            fix,
            Some(("tests/test_cart.py", true)),
        ),
    )
    .await;
    story.awaits_approval(first).await;
    let large = "for n in $(seq 25); do for i in $(seq 50); do printf 'def rate_%s(amount, region=\"eu\"):  # generated\n    return round(amount * 0.%s, 2)\n\n\n' $i $i; done > shop/rates_$n.py; done";
    let mut issues: Vec<u64> = Vec::new();
    for (title, script, is_stacked) in [
        (
            "Add a table for coupons",
            "mkdir migrations; echo 'CREATE TABLE coupons (code text PRIMARY KEY);' > migrations/0002_coupons.sql",
            false,
        ),
        ("Apply a coupon at checkout", "echo 'CODES = {}' > shop/coupons.py", true),
        ("Show the coupon on the invoice", "echo 'LINES = []' > shop/invoice.py", true),
        ("Retry uploads that time out", "echo 'gem \"retriable\"' > Gemfile", false),
        ("Cache the avatar lookups", "echo 'TTL = 60' > shop/avatars.py", false),
        ("Move exports to the new queue", "echo 'QUEUE = \"exports\"' > shop/export.py", false),
        ("Delete the old export queue", "echo 'Exports use the new queue.' > CHANGES.md", true),
        ("Say why a card was declined", "echo 'REASONS = {}' > shop/cards.py", false),
        ("Add the regional tax rates", large, false),
    ] {
        let blocker =
            issues.last().filter(|_| is_stacked).map(|it| format!("Blocked by #{it}\n")).unwrap_or_default();
        issues.push(
            label(&story, title, &(blocker + &described(title, "The issue asks for it.", script, None)))
                .await,
        );
    }
    for issue in &issues {
        story.awaits_approval(*issue).await;
    }
    let browser = signed_in_as_the_operator(&story).await;
    browser.open("/review").await;
    browser.sees("#queue .count", "10").await;
    browser.sees("#brief", "Its tests fail without the rest of the change").await;
    browser.inspect("night").await;
    for _ in 0..5 {
        browser.open(&format!("/review?item=acme/app%23{}", issues[8])).await;
        let timing = "return new Promise(done => requestAnimationFrame(() => setTimeout(() => done([performance.getEntriesByType('navigation')[0].responseEnd, performance.now()]))))";
        println!("5,000 lines: the reply and the first frame after it, in ms: {}", browser.run(timing).await);
    }
    assert_eq!(browser.count(".added").await, 5000);
    browser.open("/").await;
    browser.inspect("morning").await;
    browser.close().await;
    story.finish().await;
}
