//! The admin API and the commands on top of it.

mod access;
mod alerts;
mod dead;
mod listings;
mod metrics;
mod purge;
mod replay;
mod steering;
mod trace;

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Admin, Answer, Event, Setup, Store, TestApp};

/// No test lasts as long as this window.
fn waiting(store: Store) -> Setup {
    TestApp::on(store)
        .window(Duration::from_secs(60))
        .config("sources.generic = { window = '1h', max_wait = '1h' }")
}

/// Every delivery is refused, and dies at once.
fn failing(store: Store) -> Setup {
    let setup = TestApp::on(store).prompt().config("destinations.app.retries = []");
    setup.receiver.answer_with(|_| Answer::status(500).body("out of order"));
    setup
}

fn id_of(event: &Event) -> String {
    serde_json::from_slice::<Value>(&event.body).unwrap()["id"].as_str().unwrap().to_owned()
}

/// Stripe facts about one object, which never collapse.
fn facts(object: &str, count: u64) -> Vec<Event> {
    let fact = |version| {
        Event::stripe(
            "charge.refunded",
            version,
            json!({"id": object, "object": "charge", "version": version}),
        )
    };
    (1..=count).map(fact).collect()
}

/// Sends events to the nodes in turn, many at once, so that they share blocks.
async fn send_together(app: &TestApp, events: &[Event]) {
    for some in events.chunks(20) {
        join_all(some.iter().enumerate().map(|(index, event)| app.node(index).send(event))).await;
    }
}

/// The text at a pointer in each item.
fn column(items: &Value, pointer: &str) -> Vec<String> {
    let cell = |item: &Value| item.pointer(pointer).and_then(Value::as_str).unwrap_or("-").to_owned();
    items.as_array().unwrap().iter().map(cell).collect()
}

fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts
}

/// A list's items from all of its pages. `path` has a query.
async fn all_pages(admin: &Admin<'_>, path: &str, list: &str) -> Value {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = admin.get(&format!("{path}{cursor}")).await;
        items.extend(page[list].as_array().unwrap().iter().cloned());
        let Some(next) = page["next"].as_str() else { return items.into() };
        cursor = format!("&cursor={next}");
    }
}
