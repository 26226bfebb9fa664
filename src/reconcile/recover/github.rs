//! GitHub's redelivery API. A redelivery comes through intake under its first id.

use std::collections::BTreeMap;

use http::Method;
use serde::Deserialize;

use super::{Recovered, Recovery};
use crate::api::{Listing, Request};
use crate::reconcile::error::{Error, Result};
use crate::reconcile::job::{Meter, Stage};

/// One try at sending an event.
#[derive(Deserialize)]
struct Delivery {
    id: u64,
    guid: String,
    delivered_at: String,
    status_code: Option<u16>,
}

impl Recovery {
    pub(super) async fn github(&self, meter: &Meter, recovered: &mut Recovered) -> Result<()> {
        let hook = self.api.hook.as_ref().ok_or_else(|| {
            Error::new(
                "set the source's `api_hook` to the hook's path, such as \"repos/OWNER/NAME/hooks/ID\"",
            )
        })?;
        let events = self.first_tries(hook, meter).await?;
        let mut failed: Vec<_> = events.values().flatten().collect();
        failed.sort_unstable();
        (recovered.listed, recovered.duplicate) = (events.len(), events.len() - failed.len());
        meter.begin(Stage::Recovering, failed.len());
        // One at a time, as GitHub asks of writes.
        for (_, id) in failed {
            let url = self.api.client.url(&format!("{hook}/deliveries/{id}/attempts"));
            self.api
                .client
                .send(Request { method: Method::POST, ..Request::get(url) })
                .await
                .map_err(Error::new)?;
            recovered.recovered += 1;
            meter.done.add(1);
        }
        Ok(())
    }

    /// For each event, the time and id of its first try, or `None` if any try got through.
    async fn first_tries(&self, hook: &str, meter: &Meter) -> Result<BTreeMap<String, Option<(i64, u64)>>> {
        let client = &self.api.client;
        let listing = Listing::new(client, Request::get(client.url(&format!("{hook}/deliveries"))))
            .with("per_page", "100");
        let (mut pages, mut events) = (listing.pages(None), BTreeMap::new());
        while let Some(page) = pages.next().await.map_err(Error::new)? {
            let unreadable = |error: &dyn std::fmt::Display| {
                Error::new(format!("cannot read GitHub's list of deliveries: {error}"))
            };
            for delivery in
                serde_json::from_slice::<Vec<Delivery>>(&page).map_err(|error| unreadable(&error))?
            {
                let time = delivery
                    .delivered_at
                    .parse::<jiff::Timestamp>()
                    .map_err(|error| unreadable(&error))?
                    .as_second();
                // The list runs from the newest.
                if time < self.wanted.since.seconds() {
                    return Ok(events);
                }
                let failed = delivery.status_code.is_none_or(|status| !(200..300).contains(&status));
                let this_try = failed.then_some((time, delivery.id));
                events
                    .entry(delivery.guid)
                    .and_modify(|first: &mut Option<_>| *first = this_try.min(*first))
                    .or_insert(this_try);
            }
            meter.theirs.set(events.len());
        }
        Ok(events)
    }
}
