//! `/metrics`.

use serde_json::json;

use super::waiting;
use crate::support::{Admin, Event, Store, assert_mentions, on_both_stores};

on_both_stores!(metrics_count_what_happened_and_no_sender_adds_a_series);

async fn series(admin: &Admin<'_>) -> Vec<String> {
    let reply = admin.anonymous.get("/metrics").await;
    assert_eq!(reply.status, 200);
    assert!(reply.body.ends_with("# EOF\n"));
    reply.body.lines().filter(|line| !line.starts_with('#')).map(String::from).collect()
}

async fn metrics_count_what_happened_and_no_sender_adds_a_series(store: Store) {
    let app = waiting(store).start().await;
    let admin = app.admin(0).await;
    app.send_all(&[1, 2, 3].map(|version| Event::version("a", version))).await;
    app.node(0).try_send(&Event::version("a", 4).signed_with("a stale secret")).await;
    app.node(0).try_send(&Event::version("a", 4).to("unknown")).await;
    admin.run(&["flush"]);
    admin.wait_for("/api/status", "/delivered", 1).await;
    let before = series(&admin).await;
    for line in [
        r#"trailhook_store_up 1"#,
        r#"trailhook_events_received_total{source="generic"} 3"#,
        r#"trailhook_events_collapsed_total{destination="app"} 2"#,
        r#"trailhook_deliveries_total{destination="app"} 1"#,
        r#"trailhook_pending{destination="app"} 0"#,
        r#"trailhook_requests_rejected_total{source="generic",reason="wrong_secret"} 1"#,
        r#"trailhook_acknowledgement_seconds_bucket{le="+Inf"} 3"#,
        r#"trailhook_delivery_duration_seconds_count 1"#,
    ] {
        assert!(before.contains(&line.to_owned()), "{line} is not in {before:#?}");
    }
    for index in 0..10 {
        let event = Event::shopify(&format!("topic{index}/update"), json!({"id": index}));
        app.send(&event.clone().header("x-shopify-shop-domain", &format!("shop{index}.myshopify.com"))).await;
        app.node(0).try_send(&event.to(&format!("unknown{index}"))).await;
    }
    assert_eq!(series(&admin).await.len(), before.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_is_down_shows_in_metrics_and_as_503() {
    let mut app = waiting(Store::Redis).start().await;
    app.redis.as_mut().unwrap().kill();
    let admin = app.admin(0).await;
    assert!(series(&admin).await.contains(&"trailhook_store_up 0".to_owned()));
    assert_eq!(admin.request("GET", "/api/status", json!(null)).await.status, 503);
    let ran = admin.try_run(&["status"]);
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.stderr, &["the store is unavailable"]);
}
