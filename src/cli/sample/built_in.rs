//! A small event in each sender's shape. `<name>` stands for one of the [`Values`].

use crate::time::Timestamp;

pub(super) struct BuiltIn {
    providers: &'static [&'static str],
    event_type: &'static str,
    /// What the sample object's id starts with.
    id_prefix: &'static str,
    headers: &'static [(&'static str, &'static str)],
    body: &'static str,
}

const GENERIC: BuiltIn = BuiltIn {
    providers: &["generic"],
    event_type: "order.updated",
    id_prefix: "ord_",
    headers: &[],
    body: r#"{"id":"<event>","type":"<type>","created":"<time>","data":{"object":{"id":<id>,"version":<version>}}}"#,
};

const NUMBERED: BuiltIn = BuiltIn { id_prefix: "", ..GENERIC };

const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        providers: &["stripe"],
        event_type: "customer.subscription.updated",
        id_prefix: "sub_",
        body: r#"{"id":"evt_<event>","object":"event","created":<seconds>,"livemode":false,"type":"<type>","data":{"object":{"id":<id>,"object":"<resource>","customer":"cus_1001","status":"active","metadata":{"version":"<version>"}},"previous_attributes":{"metadata":{"version":"<previous>"}}}}"#,
        ..GENERIC
    },
    BuiltIn {
        providers: &["shopify"],
        event_type: "orders/updated",
        headers: &[
            ("x-shopify-topic", "<type>"),
            ("x-shopify-shop-domain", "example.myshopify.com"),
            ("x-shopify-api-version", "2026-10"),
            ("x-shopify-webhook-id", "<event>"),
            ("x-shopify-triggered-at", "<time>"),
        ],
        body: r#"{"id":<id>,"updated_at":"<time>","note":"version <version>"}"#,
        ..NUMBERED
    },
    BuiltIn {
        providers: &["github"],
        event_type: "push",
        headers: &[("x-github-event", "<name>"), ("x-github-delivery", "<event>")],
        body: r#"{"action":<action>,"ref":"refs/heads/main","before":"<before>","after":"<after>","deleted":false,"pull_request":{"id":<id>,"updated_at":"<time>"},"issue":{"id":<id>,"updated_at":"<time>"},"repository":{"id":<id>,"full_name":"example/app","pushed_at":<seconds>}}"#,
        ..NUMBERED
    },
    BuiltIn {
        providers: &["standard", "svix"],
        body: r#"{"type":"<type>","timestamp":"<time>","data":{"id":<id>,"version":<version>}}"#,
        ..GENERIC
    },
    BuiltIn {
        providers: &["gitlab"],
        event_type: "issue",
        headers: &[("idempotency-key", "<event>")],
        body: r#"{"object_kind":"<type>","project":{"id":1},"object_attributes":{"id":<id>,"updated_at":"<time>","title":"version <version>"}}"#,
        ..NUMBERED
    },
    BuiltIn {
        providers: &["hubspot"],
        event_type: "contact.propertyChange",
        body: r#"[{"subscriptionType":"<type>","portalId":1,"objectId":<id>,"occurredAt":<millis>,"propertyName":"version","propertyValue":"<version>"}]"#,
        ..NUMBERED
    },
    BuiltIn {
        providers: &["lemonsqueezy"],
        event_type: "subscription_updated",
        body: r#"{"meta":{"event_name":"<type>"},"data":{"type":"subscriptions","id":<id>,"attributes":{"updated_at":"<time>","version":<version>}}}"#,
        ..NUMBERED
    },
    BuiltIn {
        providers: &["linear"],
        event_type: "Issue.update",
        id_prefix: "issue-",
        headers: &[("linear-delivery", "<event>")],
        body: r#"{"type":"<name>","action":<action>,"createdAt":"<time>","webhookTimestamp":<millis>,"data":{"id":<id>,"title":"version <version>"}}"#,
    },
    BuiltIn {
        providers: &["meta"],
        event_type: "page",
        body: r#"{"object":"<type>","entry":[{"id":<id>,"time":<seconds>,"changes":[]}]}"#,
        ..NUMBERED
    },
    BuiltIn {
        providers: &["paddle"],
        event_type: "subscription.updated",
        id_prefix: "sub_",
        body: r#"{"event_id":"evt_<event>","event_type":"<type>","occurred_at":"<time>","data":{"id":<id>,"custom_data":{"version":<version>}}}"#,
        ..GENERIC
    },
    BuiltIn {
        providers: &["razorpay"],
        event_type: "payment.captured",
        id_prefix: "pay_",
        headers: &[("x-razorpay-event-id", "<event>")],
        body: r#"{"event":"<type>","created_at":<seconds>,"payload":{"<resource>":{"entity":{"id":<id>,"notes":{"version":<version>}}}}}"#,
    },
    BuiltIn {
        providers: &["slack"],
        event_type: "message",
        body: r#"{"type":"event_callback","team_id":"T1","event_id":"<event>","event_time":<seconds>,"event":{"type":"<type>","text":"version <version>"}}"#,
        ..GENERIC
    },
    BuiltIn {
        providers: &["square"],
        body: r#"{"merchant_id":"M1","type":"<type>","event_id":"<event>","created_at":"<time>","data":{"type":"<resource>","id":<id>,"object":{"version":<version>}}}"#,
        ..GENERIC
    },
    BuiltIn {
        providers: &["twilio"],
        event_type: "message.delivered",
        id_prefix: "SM",
        body: "AccountSid=AC1&MessageSid=<id>&MessageStatus=<action>",
        ..GENERIC
    },
    BuiltIn {
        providers: &["typeform"],
        event_type: "form_response",
        body: r#"{"event_id":"<event>","event_type":"<type>","form_response":{"token":<id>,"submitted_at":"<time>"}}"#,
        ..GENERIC
    },
    BuiltIn {
        providers: &["woocommerce"],
        headers: &[("x-wc-webhook-topic", "<type>"), ("x-wc-webhook-source", "https://shop.example.com/")],
        body: r#"{"id":<id>,"date_modified_gmt":"<time>","customer_note":"version <version>"}"#,
        ..NUMBERED
    },
    BuiltIn {
        providers: &["zoom"],
        event_type: "meeting.started",
        body: r#"{"event":"<type>","event_ts":<millis>,"payload":{"account_id":"A1","object":{"id":<id>}}}"#,
        ..NUMBERED
    },
];

/// What differs from one sample to the next.
pub(super) struct Values {
    event_type: String,
    object: String,
    event: String,
    version: u64,
    now: Timestamp,
}

impl Values {
    /// `number` tells the objects of one run apart, from zero.
    pub(super) fn new(
        built_in: &BuiltIn,
        event_type: Option<&str>,
        object: Option<&str>,
        number: u64,
        version: u64,
    ) -> Self {
        let object = match object {
            Some(id) if number == 0 => id.to_owned(),
            Some(id) => format!("{id}{number}"),
            None => format!("{}{}", built_in.id_prefix, 1001 + number),
        };
        let event_type = event_type.unwrap_or(built_in.event_type).to_owned();
        Self {
            event_type,
            object,
            event: format!("{:024x}", fastrand::u128(..) >> 32),
            version,
            now: Timestamp::now(),
        }
    }

    fn text(&self, name: &str) -> String {
        let (before_dot, action) = self.event_type.rsplit_once('.').unwrap_or((&self.event_type, ""));
        match name {
            "type" => self.event_type.clone(),
            "name" => before_dot.to_owned(),
            "resource" => before_dot.rsplit('.').next().unwrap_or_default().to_owned(),
            "action" => action.to_owned(),
            "id" => self.object.clone(),
            "event" => self.event.clone(),
            "version" => self.version.to_string(),
            "previous" => (self.version - 1).to_string(),
            "before" => format!("{:040x}", self.version),
            "after" => format!("{:040x}", self.version + 1),
            "seconds" => self.now.seconds().to_string(),
            "millis" => self.now.millis().to_string(),
            _ => self.now.to_string(),
        }
    }

    /// `<id>` and `<action>` are whole values. The others stand inside a string, or are numbers.
    fn json(&self, name: &str) -> String {
        let text = self.text(name);
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        match name {
            "id" if text.parse::<u128>().is_ok_and(|number| number.to_string() == text) => text,
            "action" if text.is_empty() => "null".to_owned(),
            "id" | "action" => quoted,
            _ => quoted[1..quoted.len() - 1].to_owned(),
        }
    }
}

fn fill(template: &str, value: impl Fn(&str) -> String) -> String {
    let stretches = template.split(['<', '>']).enumerate();
    stretches
        .map(|(index, stretch)| if index % 2 == 0 { stretch.to_owned() } else { value(stretch) })
        .collect()
}

impl BuiltIn {
    pub(super) fn of(provider: &str) -> &'static Self {
        BUILT_IN.iter().find(|built_in| built_in.providers.contains(&provider)).unwrap_or(&GENERIC)
    }

    pub(super) fn type_header(&self) -> Option<&'static str> {
        self.headers.iter().find(|(_, value)| ["<type>", "<name>"].contains(value)).map(|(name, _)| *name)
    }

    pub(super) fn headers(&self, values: &Values) -> impl Iterator<Item = (&'static str, String)> {
        self.headers.iter().map(|(name, value)| (*name, fill(value, |name| values.text(name))))
    }

    pub(super) fn body(&self, values: &Values) -> String {
        if self.body.starts_with(['{', '[']) {
            fill(self.body, |name| values.json(name))
        } else {
            fill(self.body, |name| form_urlencoded::byte_serialize(values.text(name).as_bytes()).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::event::{Headers, Payload};
    use crate::provider::PRESETS;

    #[test]
    fn every_preset_reads_its_sample_as_the_type_and_object_that_it_was_made_with() {
        for provider in PRESETS.map(|preset| preset.name) {
            let built_in = BuiltIn::of(provider);
            assert!(built_in.providers.contains(&provider), "{provider}");
            let values = Values::new(built_in, None, Some("a\"&<id>"), 0, 1);
            let mut headers: Vec<_> = built_in.headers(&values).collect();
            headers.push(("content-type", "application/x-www-form-urlencoded".into()));
            let headers = Headers::from_pairs(headers.iter().map(|(name, value)| (*name, value.as_bytes())));
            let config = Config::forwarding(provider, "http://127.0.0.1/", "secret").unwrap();
            let payload = Payload { headers, body: built_in.body(&values).into() };
            let arrival = crate::route::identify(&config, &config.sources[provider], payload);
            assert_eq!(arrival.identity.event_type, built_in.event_type);
            assert!(
                !arrival.object.has_object() || arrival.object.id().starts_with("a\"&<id>"),
                "{provider}"
            );
        }
    }
}
