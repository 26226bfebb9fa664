//! Stripe's event list, taken in as if Stripe had sent it.

use bytes::Bytes;
use futures_util::future::join_all;

use super::{Recovered, Recovery};
use crate::api::{Listing, Paging, Request, items, json_at, stripe, text_at};
use crate::debounce::Accepted;
use crate::event::{Arrival, Headers, Origin, Payload};
use crate::json::{Globs, Path, with_member};
use crate::reconcile::error::{Error, Result};
use crate::reconcile::job::{Meter, Server, Stage};
use crate::route;

impl Recovery {
    pub(super) async fn stripe(
        &self,
        server: &Server,
        meter: &Meter,
        recovered: &mut Recovered,
    ) -> Result<()> {
        let types = Globs::new(self.types(&mut recovered.notes).await);
        // The list runs from the newest, and the oldest must go first. Pages wait compressed.
        let (listing, mut packed, mut listed) = (self.events(), Vec::new(), 0);
        let mut pages = listing.pages(None);
        while let Some(page) = pages.next().await.map_err(Error::new)? {
            listed += items(&page).map_or(0, |events| events.len());
            meter.theirs.set(listed);
            packed.push(zstd::encode_all(&page[..], 1).map_err(Error::caused)?);
        }
        meter.begin(Stage::Recovering, listed);
        while let Some(page) = packed.pop() {
            let events =
                items(&zstd::decode_all(&page[..]).map_err(Error::caused)?.into()).unwrap_or_default();
            meter.done.add(events.len());
            let arrivals = events.into_iter().rev().map(|event| self.arrival(event));
            let wanted = arrivals.filter(|arrival| types.matches(&arrival.identity.event_type));
            for accepted in join_all(wanted.map(|arrival| server.accept(arrival)).collect::<Vec<_>>()).await {
                recovered.listed += 1;
                *match accepted? {
                    Accepted::Queued => &mut recovered.recovered,
                    Accepted::Duplicate => &mut recovered.duplicate,
                    Accepted::Stale => &mut recovered.stale,
                    Accepted::Filtered => &mut recovered.filtered,
                } += 1;
            }
        }
        Ok(())
    }

    fn events(&self) -> Listing {
        let (client, wanted) = (&self.api.client, &self.wanted);
        if wanted.thin {
            let headers = stripe::headers(&[("stripe-context", wanted.account.as_deref())]);
            let listing =
                Listing::new(client, Request { headers, ..Request::get(client.url("v2/core/events")) });
            let listing = Listing {
                records: Some("data".to_owned()),
                paging: Paging::NextAt("next_page_url".to_owned()),
                ..listing
            };
            return listing.with("limit", "100").with("created[gte]", &wanted.since.to_string());
        }
        let listing = stripe::listing(client, "events", wanted.account.as_deref());
        let listing = listing.with("created[gte]", &wanted.since.seconds().to_string());
        if wanted.undelivered { listing.with("delivery_success", "false") } else { listing }
    }

    /// The list holds every type, and a handler should get only those that it subscribed to.
    async fn types(&self, notes: &mut Vec<String>) -> Vec<String> {
        if !self.wanted.types.is_empty() {
            return self.wanted.types.clone();
        }
        let subscribed = if self.wanted.thin { Ok(Vec::new()) } else { self.subscribed_types().await };
        let cause = match subscribed {
            Ok(types) if !types.is_empty() => return types,
            Ok(_) => format!("no webhook endpoint's URL ends in /hooks/{}", self.source.name),
            Err(error) => error.to_string(),
        };
        notes.push(format!(
            "every type was taken, since the subscribed types are unknown ({cause}); --types narrows it"
        ));
        vec!["*".to_owned()]
    }

    async fn subscribed_types(&self) -> crate::api::Result<Vec<String>> {
        let (listing, ending) = (
            stripe::listing(&self.api.client, "webhook_endpoints", None),
            format!("/hooks/{}", self.source.name),
        );
        let (mut pages, mut types) = (listing.pages(None), Vec::new());
        while let Some(page) = pages.next().await? {
            let is_ours = |endpoint: &Bytes| {
                text_at(endpoint, "url")
                    .and_then(|url| url::Url::parse(&url).ok())
                    .is_some_and(|url| url.path().ends_with(&ending))
            };
            for endpoint in items(&page).unwrap_or_default().into_iter().filter(is_ours) {
                let enabled = json_at(&endpoint, "enabled_events").unwrap_or_default();
                types.extend(serde_json::from_slice::<Vec<String>>(&enabled).unwrap_or_default());
            }
        }
        Ok(types)
    }

    fn arrival(&self, body: Bytes) -> Arrival {
        let mut payload =
            Payload { headers: Headers::from_pairs([("content-type", &b"application/json"[..])]), body };
        // A webhook names its connected account, which is part of the object's name.
        let member = if self.wanted.thin { "context" } else { "account" };
        if let Some(account) =
            self.wanted.account.as_deref().filter(|_| text_at(&payload.body, member).is_none())
        {
            let named = Path::parse(member)
                .and_then(|path| with_member(&payload, &path, &serde_json::Value::from(account).to_string()));
            payload = named.unwrap_or(payload);
        }
        let mut arrival = route::identify(&self.config, &self.source, payload);
        arrival.identity.origin = Origin::Recovery;
        arrival
    }
}
