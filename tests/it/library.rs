//! Trailhook inside another program: its router nested in an axum app, and a Rust handler.

use std::time::Duration;

use axum::Router;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use trailhook::{CancellationToken, Config, Delivery, HandlerError, Trailhook};

use crate::support::{Event, PATIENCE, Sender, Setup, Store, TestApp, on_both_stores};

on_both_stores!(a_handler_gets_one_typed_delivery_for_a_burst, a_handler_is_retried_until_it_gives_up);

struct Embedded {
    sender: Sender,
    calls: mpsc::UnboundedReceiver<Delivery>,
    _setup: Setup,
}

impl Embedded {
    async fn start(setup: Setup, decide: fn(&Delivery) -> Result<(), HandlerError>) -> Self {
        let (called, calls) = mpsc::unbounded_channel();
        let handler = move |delivery: Delivery| {
            called.send(delivery.clone()).unwrap();
            async move { decide(&delivery) }
        };
        let config = Config::load(setup.write_config()).unwrap();
        let trailhook = Trailhook::builder(config).handler("sync", handler).build().await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let sender = Sender::new(listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().nest("/in", trailhook.router())).into_future());
        tokio::spawn(async move { trailhook.run(CancellationToken::new()).await });
        Self { sender, calls, _setup: setup }
    }

    async fn send(&self, mut event: Event) {
        event.path.insert_str(0, "/in");
        self.sender.send(&event).await;
    }

    async fn next_call(&mut self) -> Delivery {
        tokio::time::timeout(PATIENCE, self.calls.recv()).await.unwrap().unwrap()
    }
}

async fn a_handler_gets_one_typed_delivery_for_a_burst(store: Store) {
    let mut app = Embedded::start(TestApp::on(store), |_| Ok(())).await;
    assert_eq!(app.sender.get("/in/readyz").await.status, 200);
    // Larger than axum's own default limit.
    let note = "x".repeat(3 << 20);
    for total in 1..=3 {
        let order =
            serde_json::json!({"id": 7, "total": total, "note": if total == 1 { &*note } else { "" }});
        app.send(Event::shopify("orders/updated", order)).await;
    }
    let delivery = app.next_call().await;
    assert_eq!((delivery.json::<Value>().unwrap()["total"].as_u64(), delivery.collapsed()), (Some(3), 3));
    assert_eq!(
        (delivery.key().unwrap(), delivery.object_id().unwrap()),
        ("orders/updated:7".into(), "7".into())
    );
    assert_eq!(
        (delivery.source(), delivery.tenant().unwrap()),
        ("shopify".into(), "example.myshopify.com".into())
    );
    assert_eq!(delivery.headers().get("X-Shopify-Topic"), Some("orders/updated"));
}

async fn a_handler_is_retried_until_it_gives_up(store: Store) {
    let setup =
        TestApp::on(store).prompt().config("destinations.sync.retries = ['20ms', '20ms', '20ms', '20ms']");
    let mut app = Embedded::start(setup, |delivery| match (delivery.event_type(), delivery.attempt()) {
        ("item.moved", _) => Ok(()),
        (_, 1) => Err("the database is away".into()),
        (_, 2) => Err(HandlerError::retry_after(Duration::from_millis(50), "still away")),
        _ => Err(HandlerError::give_up("no such item")),
    })
    .await;
    app.send(Event::version("a", 1)).await;
    for attempt in 1..=3 {
        assert_eq!(app.next_call().await.attempt(), attempt);
    }
    tokio::time::sleep(Duration::from_millis(300)).await;
    app.send(Event::generic("item.moved", 2, serde_json::json!({"id": "a"}))).await;
    assert_eq!(app.next_call().await.event_type(), "item.moved");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_with_no_handler_and_no_destination_is_refused() {
    let setup = TestApp::on(Store::Sqlite).without("destinations");
    let built = Trailhook::builder(Config::load(setup.write_config()).unwrap()).build().await;
    assert!(built.is_err_and(|error| error.to_string().contains("every event would be dropped")));
}
