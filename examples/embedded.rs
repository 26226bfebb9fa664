//! An axum app that takes Stripe's webhooks itself, and syncs each subscription once per burst.
//!
//! ```sh
//! STRIPE_WEBHOOK_SECRET=whsec_example cargo run --example embedded
//! ```
//!
//! Stripe posts to `/webhooks/hooks/stripe`, and `GET /subscriptions` shows what has been synced.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use trailhook::{CancellationToken, Config, Delivery, HandlerError, Trailhook};

const CONFIG: &str = r#"
[sources.stripe]
provider = "stripe"
secret = "${STRIPE_WEBHOOK_SECRET}"
window = "2s"

[destinations.subscriptions]
events = ["customer.subscription.*"]
"#;

/// Stands in for a table: each subscription's status, by id.
type Database = Arc<Mutex<BTreeMap<String, String>>>;

#[derive(Deserialize)]
struct Event {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    object: Subscription,
}

#[derive(Deserialize)]
struct Subscription {
    id: String,
    status: String,
}

async fn sync_subscription(database: Database, delivery: Delivery) -> Result<(), HandlerError> {
    let Subscription { id, status } = delivery.json::<Event>().map_err(HandlerError::give_up)?.data.object;
    if !delivery.is_late() {
        println!("{id} is {status}, after {} events", delivery.collapsed());
        database.lock().await.insert(id, status);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let database = Database::default();
    let for_syncs = database.clone();
    let trailhook = Trailhook::builder(Config::from_toml(CONFIG)?)
        .handler("subscriptions", move |delivery| sync_subscription(for_syncs.clone(), delivery))
        .build()
        .await?;

    let app = Router::new()
        .route("/subscriptions", get(async move || Json(database.lock().await.clone())))
        .nest("/webhooks", trailhook.router());
    let listener = TcpListener::bind(std::env::var("ADDRESS").as_deref().unwrap_or("127.0.0.1:3000")).await?;
    println!("listening on http://{}", listener.local_addr()?);

    let stop = CancellationToken::new();
    let serve = async {
        let interrupted = async { drop(tokio::signal::ctrl_c().await) };
        let served = axum::serve(listener, app).with_graceful_shutdown(interrupted).await;
        stop.cancel();
        served
    };
    let (served, ()) = tokio::join!(serve, trailhook.run(stop.clone()));
    Ok(served?)
}
