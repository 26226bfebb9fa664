//! Subscriptions as one side holds them, for the demo's reconcile job to compare.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::routing::{MethodRouter, get};
use serde_json::Value;

use crate::sync::lock;

#[derive(Clone, Default)]
pub(super) struct Records(Arc<Mutex<BTreeMap<String, Value>>>);

impl Records {
    /// Keeps the subscription in a webhook's body, if there is one.
    pub(super) fn write(&self, body: &Value) {
        let subscription = &body["data"]["object"];
        if let Some(id) = subscription["id"].as_str() {
            lock(&self.0).insert(id.to_owned(), subscription.clone());
        }
    }

    pub(super) fn listing(self) -> MethodRouter {
        get(async move || Json(lock(&self.0).values().cloned().collect::<Vec<_>>()))
    }
}
