//! The senders' APIs on loopback, with state, and with the traps that the real ones have.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use url::Url;

use crate::support::{Answer, Received, Receiver};

pub(super) const KEY: &str = "sk_test_of_the_mock";

#[derive(Default)]
pub(super) struct State {
    /// By resource, oldest first.
    pub(super) records: BTreeMap<&'static str, Vec<Value>>,
    /// It sees each request first, may change the records, and may answer in the API's place.
    pub(super) interpose: Option<Interposer>,
}

type Interposer = Box<dyn FnMut(&Asked, &mut BTreeMap<&'static str, Vec<Value>>) -> Option<Answer> + Send>;

pub(super) struct Asked {
    pub(super) url: Url,
    pub(super) request: Received,
}

impl Asked {
    pub(super) fn param(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(found, _)| found == name).map(|(_, value)| value.into_owned())
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.param(name).map(|value| value.parse().unwrap())
    }
}

pub(super) struct Api {
    pub(super) server: Receiver,
    state: Arc<Mutex<State>>,
}

pub(super) fn reply(status: u16, body: &Value) -> Answer {
    Answer::status(status).header("content-type", "application/json").body(body.to_string())
}

impl Api {
    fn start(answer: fn(&Asked, &State) -> Answer, resource: &'static str, records: Vec<Value>) -> Self {
        let state = Arc::new(Mutex::new(State { records: [(resource, records)].into(), interpose: None }));
        let (server, shared) = (Receiver::start(), Arc::clone(&state));
        let base = server.url();
        server.answer_with(move |request| {
            let asked =
                Asked { url: format!("{base}{}", request.path).parse().unwrap(), request: request.clone() };
            let state = &mut *shared.lock().unwrap();
            let interposed =
                state.interpose.as_mut().and_then(|interpose| interpose(&asked, &mut state.records));
            interposed.unwrap_or_else(|| answer(&asked, state))
        });
        Self { server, state }
    }

    pub(super) fn stripe(subscriptions: Vec<Value>) -> Self {
        Self::start(stripe, "subscriptions", subscriptions)
    }

    pub(super) fn shopify(orders: Vec<Value>) -> Self {
        Self::start(shopify, "orders", orders)
    }

    pub(super) fn github(issues: Vec<Value>) -> Self {
        Self::start(github, "issues", issues)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn interpose(
        &self,
        interposer: impl FnMut(&Asked, &mut BTreeMap<&'static str, Vec<Value>>) -> Option<Answer> + Send + 'static,
    ) {
        self.state().interpose = Some(Box::new(interposer));
    }

    /// Answers so in place of the first request that has this query parameter.
    pub(super) fn once_at(&self, parameter: &'static str, answer: Answer) {
        let mut answer = Some(answer);
        self.interpose(move |asked, _| asked.param(parameter).and_then(|_| answer.take()));
    }

    pub(super) fn set(&self, resource: &str, index: usize, field: &str, value: impl Into<Value>) {
        self.state().records.get_mut(resource).unwrap()[index][field] = value.into();
    }

    /// TOML that points the source named after the provider here.
    pub(super) fn config(&self, source: &str) -> String {
        format!("[sources.{source}]\napi_key = '{KEY}'\napi_url = '{}'\n", self.server.url())
    }

    /// The paths that were asked for, with their queries.
    pub(super) fn paths(&self) -> Vec<String> {
        self.server.received().into_iter().map(|request| request.path).collect()
    }
}

fn all<'a>(state: &'a State, resource: &str) -> impl DoubleEndedIterator<Item = &'a Value> + use<'a> {
    state.records.get(resource).into_iter().flatten()
}

fn one<'a>(state: &'a State, resource: &str, field: &str, wanted: &str) -> Option<&'a Value> {
    all(state, resource).find(|record| record[field].to_string().trim_matches('"') == wanted)
}

fn has_bearer(asked: &Asked) -> bool {
    asked.request.header("authorization") == format!("Bearer {KEY}")
}

fn stripe(asked: &Asked, state: &State) -> Answer {
    if !has_bearer(asked) {
        let message = format!("Invalid API Key provided: {}", asked.request.header("authorization"));
        return reply(401, &json!({"error": {"message": message}}));
    }
    let path = asked.url.path().trim_start_matches("/v1/");
    if let Some((resource, id)) = path.rsplit_once('/') {
        let missing =
            || reply(404, &json!({"error": {"code": "resource_missing", "message": "No such object"}}));
        return one(state, resource, "id", id).map_or_else(missing, |record| reply(200, record));
    }
    let created = |record: &Value| record["created"].as_u64().unwrap_or(0) as usize;
    let mut listed: Vec<_> = all(state, path)
        .rev()
        .filter(|record| record["status"] != "canceled" || asked.param("status").as_deref() == Some("all"))
        .filter(|record| asked.number("created[gte]").is_none_or(|since| created(record) >= since))
        .filter(|record| asked.number("created[lt]").is_none_or(|until| created(record) < until))
        .collect();
    if asked.param("delivery_success").is_some() {
        listed.retain(|event| event["pending_webhooks"] == 1);
    }
    if let Some(after) = asked.param("starting_after") {
        listed.drain(..=listed.iter().position(|record| record["id"] == after).unwrap());
    }
    let limit = asked.number("limit").unwrap_or(10).min(100);
    reply(
        200,
        &json!({"object": "list", "data": listed[..limit.min(listed.len())], "has_more": listed.len() > limit}),
    )
}

fn updated_within(record: &Value, since: Option<String>, until: Option<String>) -> bool {
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap();
    let updated = time(record["updated_at"].as_str().unwrap());
    since.is_none_or(|since| updated >= time(&since)) && until.is_none_or(|until| updated <= time(&until))
}

fn shopify(asked: &Asked, state: &State) -> Answer {
    if asked.request.header("x-shopify-access-token") != KEY {
        return reply(401, &json!({"errors": "[API] Invalid API key or access token"}));
    }
    let missing = || reply(404, &json!({"errors": "Not Found"}));
    let segments: Vec<_> = asked.url.path().trim_end_matches(".json").split('/').collect();
    match segments[..] {
        ["", "admin", "oauth", "access_scopes"] => reply(
            200,
            &json!({"access_scopes": state.records.get("scopes").cloned().unwrap_or_else(|| vec![json!({"handle": "read_all_orders"})])}),
        ),
        ["", "admin", "api", _, "graphql"] => shopify_graphql(&asked.request.json(), state),
        ["", "admin", "api", _, "orders", id] => {
            one(state, "orders", "id", id).map_or_else(missing, |order| reply(200, &json!({"order": order})))
        }
        ["", "admin", "api", _, "orders"] => shopify_orders(asked, state),
        _ => missing(),
    }
}

fn shopify_orders(asked: &Asked, state: &State) -> Answer {
    const FILTERS: [&str; 3] = ["status", "updated_at_min", "updated_at_max"];
    let given = FILTERS.map(|name| asked.param(name));
    let (start, filters): (usize, [Option<String>; 3]) = match asked.param("page_info") {
        Some(_) if given.iter().any(Option::is_some) => {
            return reply(400, &json!({"errors": "page_info: no filter may be passed with it"}));
        }
        Some(cursor) => serde_json::from_slice(&const_hex::decode(cursor).unwrap()).unwrap(),
        None => (0, given),
    };
    let [status, since, until] = &filters;
    let listed: Vec<_> = all(state, "orders")
        .filter(|order| order["closed_at"].is_null() || status.as_deref() == Some("any"))
        .filter(|order| updated_within(order, since.clone(), until.clone()))
        .collect();
    let limit = asked.number("limit").unwrap_or(50).min(250);
    let answer = reply(200, &json!({"orders": listed[start..(start + limit).min(listed.len())]}));
    let mut next = asked.url.clone();
    next.set_query(Some(&format!(
        "limit={limit}&page_info={}",
        const_hex::encode(json!([start + limit, filters]).to_string())
    )));
    let links = format!("<{}>; rel=\"previous\", <{next}>; rel=\"next\"", asked.url);
    if start + limit < listed.len() { answer.header("link", &links) } else { answer }
}

fn shopify_graphql(request: &Value, state: &State) -> Answer {
    let node = |order: &Value| json!({"id": format!("gid://shopify/Order/{}", order["id"]), "updatedAt": order["updated_at"], "displayFinancialStatus": order["financial_status"]});
    if let Some(id) = request["variables"]["id"].as_str() {
        let order = one(state, "orders", "id", id.trim_start_matches("gid://shopify/Order/"));
        return reply(200, &json!({"data": {"record": order.map(node)}}));
    }
    let start = request["variables"]["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let nodes: Vec<_> = all(state, "orders").skip(start).take(250).map(node).collect();
    let page = json!({"hasNextPage": start + 250 < all(state, "orders").count(), "endCursor": (start + 250).to_string()});
    reply(200, &json!({"data": {"list": {"nodes": nodes, "pageInfo": page}}}))
}

fn github(asked: &Asked, state: &State) -> Answer {
    if !has_bearer(asked) || asked.request.header("user-agent").is_empty() {
        return reply(401, &json!({"message": "Bad credentials"}));
    }
    let missing = || reply(404, &json!({"message": "Not Found"}));
    let Some(path) = asked.url.path().strip_prefix("/repos/acme/shop") else { return missing() };
    let listed: Vec<_> = match path.split('/').collect::<Vec<_>>()[..] {
        [""] => return reply(200, &json!({"id": 77, "full_name": "acme/shop", "owner": {"login": "acme"}})),
        ["", "issues", number] => {
            return one(state, "issues", "number", number).map_or_else(missing, |issue| reply(200, issue));
        }
        ["", "hooks", "9", "deliveries", _, "attempts"] => return reply(202, &json!({})),
        ["", "hooks", "9", "deliveries"] => all(state, "deliveries").rev().collect(),
        ["", "issues"] => all(state, "issues")
            .filter(|issue| issue["state"] == "open" || asked.param("state").as_deref() == Some("all"))
            .filter(|issue| updated_within(issue, asked.param("since"), None))
            .collect(),
        _ => return missing(),
    };
    let (page, size) = (asked.number("page").unwrap_or(1), asked.number("per_page").unwrap_or(30).min(100));
    let answer = reply(200, &json!(listed.chunks(size).nth(page - 1).unwrap_or_default()));
    let mut next = asked.url.clone();
    let others = asked.url.query_pairs().filter(|(name, _)| name != "page");
    next.query_pairs_mut().clear().extend_pairs(others).append_pair("page", &(page + 1).to_string());
    if page * size < listed.len() {
        answer.header("link", &format!("<{next}>; rel=\"next\""))
    } else {
        answer
    }
}
