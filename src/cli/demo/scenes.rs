//! Bursts as Stripe, Shopify and GitHub send them: repeated, and out of order.

use serde_json::{Value, json};

use crate::time::Timestamp;

/// The tenant of the orders.
pub(super) const SHOP: &str = "demo.myshopify.com";

/// One webhook, before it is signed.
#[derive(Clone)]
pub(super) struct Webhook {
    pub(super) event_type: String,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Value,
}

pub(super) struct Scene {
    pub(super) source: &'static str,
    pub(super) story: &'static str,
    /// In the order that they happened. The last one holds the final state.
    pub(super) webhooks: Vec<Webhook>,
    /// Indexes of `webhooks`, in the order that they are sent.
    pub(super) arrivals: &'static [usize],
}

/// Each makes a scene about the object with this number.
pub(super) const SCENES: [fn(u32) -> Scene; 3] = [subscription, order, pushes];

/// The part of a body that a handler would act on.
pub(super) fn state(source: &str, body: &Value) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let object = &body["data"]["object"];
    match source {
        "stripe" => format!("{}, seats: {}", text(&object["status"]), object["quantity"]),
        "shopify" => format!("{}, {} EUR", text(&body["financial_status"]), text(&body["total_price"])),
        _ => text(&body["head_commit"]["message"]),
    }
}

fn seconds_ago(seconds: usize) -> i64 {
    Timestamp::now().seconds() - seconds as i64
}

fn subscription(number: u32) -> Scene {
    let started = seconds_ago(3);
    let steps = [
        (0, "created", "trialing", 1, Value::Null),
        (1, "updated", "active", 1, json!({"status": "trialing"})),
        (2, "updated", "active", 3, json!({"quantity": 1})),
        (3, "updated", "active", 8, json!({"quantity": 3})),
        (3, "updated", "active", 12, json!({"quantity": 8})),
    ];
    let webhooks =
        steps.into_iter().enumerate().map(|(index, (second, action, status, quantity, previous))| {
            let event_type = format!("customer.subscription.{action}");
            let mut data = json!({"object": {
                "id": format!("sub_{number}"), "object": "subscription", "customer": format!("cus_{number}"),
                "status": status, "quantity": quantity, "currency": "usd",
            }});
            if !previous.is_null() {
                data["previous_attributes"] = previous;
            }
            let body = json!({
                "id": format!("evt_{number}_{index}"), "object": "event", "type": event_type,
                "created": started + second, "livemode": false, "data": data,
            });
            Webhook { event_type, headers: Vec::new(), body }
        });
    Scene {
        source: "stripe",
        story: "Stripe: a trial starts, converts, and grows to 12 seats",
        webhooks: webhooks.collect(),
        arrivals: &[1, 0, 2, 4, 3, 2],
    }
}

fn order(number: u32) -> Scene {
    let steps = [
        ("updated", "pending", "40.00"),
        ("updated", "pending", "64.00"),
        ("updated", "authorized", "64.00"),
        ("updated", "authorized", "57.60"),
        ("paid", "paid", "57.60"),
        ("updated", "paid", "57.60"),
    ];
    let started = seconds_ago(steps.len());
    let webhooks = steps.into_iter().zip(0..).map(|((action, status, total), second)| {
        let (event_type, time) = (format!("orders/{action}"), Timestamp::from_seconds(started + second).to_string());
        let headers = vec![
            ("x-shopify-topic", event_type.clone()),
            ("x-shopify-shop-domain", SHOP.to_owned()),
            ("x-shopify-webhook-id", format!("order-{number}-{second}")),
            ("x-shopify-triggered-at", time.clone()),
        ];
        let body = json!({
            "id": 820_982_911_946_150_000 + u64::from(number), "name": format!("#{number}"), "updated_at": time,
            "financial_status": status, "total_price": total, "currency": "EUR",
        });
        Webhook { event_type, headers, body }
    });
    Scene {
        source: "shopify",
        story: "Shopify: an order is edited and paid; the payment is a fact, so it is not collapsed",
        webhooks: webhooks.collect(),
        arrivals: &[0, 1, 1, 2, 5, 4, 3, 4],
    }
}

fn pushes(number: u32) -> Scene {
    let messages =
        ["Add the export page", "Fix a typo", "Fix the fix", "Update the changelog", "Release 2.4"];
    let commit =
        |index: u32| format!("{:040x}", u128::from(number + index).wrapping_mul(u128::MAX / 0x9e37_79b9));
    let pushed_at = seconds_ago(0);
    let webhooks = messages.into_iter().zip(0..).map(|(message, index)| {
        let headers = vec![("x-github-event", "push".to_owned()), ("x-github-delivery", format!("push-{number}-{index}"))];
        let body = json!({
            "ref": "refs/heads/main", "before": commit(index), "after": commit(index + 1), "deleted": false,
            "head_commit": {"id": commit(index + 1), "message": message},
            "repository": {"id": number, "full_name": format!("demo/service-{number}"), "pushed_at": pushed_at},
        });
        Webhook { event_type: "push".to_owned(), headers, body }
    });
    Scene {
        source: "github",
        story: "GitHub: five pushes to main in one second, under a rule that deploys only the tip",
        webhooks: webhooks.collect(),
        arrivals: &[0, 1, 2, 4, 3],
    }
}
