//! A paged list of records, and the way to fetch one of them.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::paging::with_parameter;
use super::{Client, Paging, Request, Result, text_at};
use crate::event::stable_hash;
use crate::time::Timestamp;

/// From `since`, up to but not including `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) since: Timestamp,
    pub(crate) until: Timestamp,
}

impl Window {
    pub(crate) fn holds(self, time: Timestamp) -> bool {
        self.since <= time && time < self.until
    }
}

#[derive(Clone)]
pub(crate) struct Listing {
    pub(crate) client: Arc<Client>,
    /// The first page of each pass. Some lists need several to include closed records.
    pub(crate) passes: Vec<Request>,
    /// Where a page has its records. With `None`, the page is left for the reader to make out.
    pub(crate) records: Option<String>,
    pub(crate) paging: Paging,
    /// Narrows a first page's request to at least the window.
    pub(crate) narrow: Option<fn(&mut Request, Window)>,
    pub(crate) lookup: Option<Lookup>,
    /// Shopify's orders, of which a token may see only the recent ones.
    pub(crate) hides_old: bool,
}

/// How one record is fetched.
#[derive(Clone)]
pub(crate) struct Lookup {
    /// The field of a record that goes in the request.
    pub(crate) by: String,
    /// Its URL, or its body if it has one, holds `{id}`.
    pub(crate) request: Request,
    /// Where the reply has the record, if that is not the whole of it.
    pub(crate) record: Option<String>,
    /// A field that is true in what is left of a deleted record.
    pub(crate) deleted: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Fetched {
    pub(crate) record: Bytes,
    /// See [`super::Reply::as_of`].
    pub(crate) as_of: Timestamp,
}

pub(crate) struct Pages<'a> {
    listing: &'a Listing,
    /// The next request is last.
    waiting: Vec<Request>,
    /// Hashes of the requests made, and of the last page, to notice going round in circles.
    asked: HashSet<u64>,
    last_page: Option<u64>,
}

impl Listing {
    /// A list that follows links, with no window and no lookup.
    pub(crate) fn new(client: &Arc<Client>, first: Request) -> Self {
        let client = Arc::clone(client);
        Self {
            client,
            passes: vec![first],
            records: None,
            paging: Paging::Links,
            narrow: None,
            lookup: None,
            hides_old: false,
        }
    }

    /// One pass for each of these values of a query parameter.
    pub(super) fn for_each_of(mut self, parameter: &str, values: &[&str]) -> Self {
        let passes = self.passes.iter().flat_map(|first| {
            values
                .iter()
                .map(|value| Request { url: with_parameter(&first.url, parameter, value), ..first.clone() })
        });
        self.passes = passes.collect();
        self.passes.dedup_by(|first, second| first.url == second.url);
        self
    }

    /// Sets a query parameter in every pass.
    pub(crate) fn with(self, parameter: &str, value: &str) -> Self {
        self.for_each_of(parameter, &[value])
    }

    /// With a window, the pages may still hold records outside it.
    pub(crate) fn pages(&self, window: Option<Window>) -> Pages<'_> {
        let mut waiting: Vec<_> = self.passes.iter().rev().cloned().collect();
        if let Some((narrow, window)) = self.narrow.zip(window) {
            waiting.iter_mut().for_each(|first| narrow(first, window));
        }
        Pages { listing: self, waiting, asked: HashSet::new(), last_page: None }
    }
}

impl std::fmt::Debug for Listing {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Listing({:?})", self.client)
    }
}

impl Pages<'_> {
    /// The next page's records. After an error, the list is not whole and must not be used.
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(request) = self.waiting.pop() else { return Ok(None) };
        let asked = [request.url.as_str().as_bytes(), request.body.as_deref().unwrap_or_default()].concat();
        if !self.asked.insert(stable_hash(&asked)) {
            return Err(request.failed("the pages lead round in a circle"));
        }
        let reply = self.listing.client.send(request.clone()).await?;
        super::shopify::refuse_graphql_errors(&reply)?;
        let records = match &self.listing.records {
            Some(path) => (reply.json(path).filter(|records| records.starts_with(b"[")))
                .ok_or_else(|| reply.unusable(format!("the reply has no list at `{path}`")))?,
            None => reply.body.clone(),
        };
        let next = self.listing.paging.next(&request, &reply, &records)?;
        let page = next.as_ref().filter(|_| records.contains(&b'{')).map(|_| stable_hash(&reply.body));
        if std::mem::replace(&mut self.last_page, page) == page && page.is_some() {
            return Err(reply.unusable("it gave the same page again: check `paging`"));
        }
        self.waiting.extend(next);
        Ok(Some(records))
    }
}

impl Lookup {
    /// Gives records with the members that Stripe's `expand[]` adds to the listed ones.
    pub(crate) fn expanded_like(&self, listing: &Listing) -> Self {
        let mut lookup = self.clone();
        for (name, value) in listing.passes.iter().take(1).flat_map(|first| first.url.query_pairs()) {
            if let Some(member) = value.strip_prefix("data.").filter(|_| name.starts_with("expand[")) {
                lookup.request.url.query_pairs_mut().append_pair(&name, member);
            }
        }
        lookup
    }

    /// The record, or `None` if the sender has none with this id.
    pub(crate) async fn fetch(&self, client: &Client, id: &str) -> Result<Option<Fetched>> {
        // URLs cannot spell these, and would name the list instead.
        if matches!(id, "" | "." | "..") {
            return Ok(None);
        }
        let Some(reply) = client.find(self.request_for(id)?).await? else { return Ok(None) };
        super::shopify::refuse_graphql_errors(&reply)?;
        let record = match &self.record {
            Some(path) => reply.json(path),
            None => Some(reply.body.clone()),
        };
        let Some(record) = record else {
            let is_graphql = self.request.body.is_some();
            return if is_graphql { Ok(None) } else { Err(reply.unusable("the reply holds no record")) };
        };
        let Some(found) = text_at(&record, &self.by) else {
            return Err(reply.unusable(format!("the reply is not a record with `{}`", self.by)));
        };
        let deleted = self.deleted.is_some_and(|flag| text_at(&record, flag).as_deref() == Some("true"));
        // `007` finds record 7, and a moved issue answers for its old number.
        Ok((found == id && !deleted).then_some(Fetched { record, as_of: reply.as_of }))
    }

    fn request_for(&self, id: &str) -> Result<Request> {
        let mut request = self.request.clone();
        if let Some(body) = &request.body {
            request.body = Some(super::shopify::with_variable(body, "id", id));
            return Ok(request);
        }
        const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
        let id = utf8_percent_encode(id, ESCAPED).to_string();
        let url = request.url.as_str().replace("%7Bid%7D", &id).replace("{id}", &id);
        request.url = url.parse().map_err(|error: url::ParseError| request.failed(error.to_string()))?;
        Ok(request)
    }
}
