//! Delivery to a URL. [`Poster`] posts to any [`Address`]; [`UrlDestination`] is the one in the file.

mod address;
mod connect;
mod poster;
mod reply;
mod stale;
#[cfg(test)]
mod tests;
mod trust;

use std::borrow::Cow;

pub(crate) use self::address::Address;
pub(crate) use self::connect::Network;
pub(crate) use self::poster::{Post, Poster};
#[cfg(any(feature = "nats", feature = "postgres"))]
pub(crate) use self::trust::Trust;
pub(crate) use super::attempt::Bounds;
use super::{Attempt, Delivery, Verdict};
use crate::config::{Config, SourceConfig, UrlTarget};
use crate::secrets::Redactor;
use crate::time::Timestamp;

pub(super) struct UrlDestination {
    target: UrlTarget,
    /// `None` if the URL has placeholders.
    fixed: Option<Address>,
    poster: Poster,
    redactor: Redactor,
}

impl UrlDestination {
    pub(super) fn new(target: &UrlTarget, config: &Config) -> Result<Self, String> {
        let fixed = target.url.as_literal().map(Address::parse).transpose()?;
        Ok(Self {
            target: target.clone(),
            fixed,
            poster: Poster::new(target.ca_file.as_deref(), None)?,
            redactor: Redactor::new(config.private.secrets.iter().cloned()).with_headers(&target.headers),
        })
    }

    pub(super) async fn attempt(
        &self,
        delivery: &Delivery,
        source: Option<&SourceConfig>,
        bounds: Bounds<'_>,
    ) -> Attempt {
        let address = match self.address(delivery) {
            Ok(address) => address,
            Err(cause) => return Attempt::new(Verdict::GiveUp, cause),
        };
        let restamped = self.target.restamped(source, &delivery.payload, Timestamp::now());
        let restamped = restamped.map(|payload| Delivery { payload, ..delivery.clone() });
        let delivery = restamped.as_ref().unwrap_or(delivery);
        let Some(signature) = self.target.sign(source, &address.message(delivery)) else {
            let source = delivery.source();
            let cause = format!(
                "cannot sign the delivery: source `{source}` has left the configuration; put it back, or \
                 give the destination its own `secret` and `signature`"
            );
            return Attempt::new(Verdict::FAILED, cause);
        };
        let (headers, redactor) = (&self.target.headers, &self.redactor);
        self.poster.send(&Post { address: &address, delivery, signature, headers, redactor }, bounds).await
    }

    fn address(&self, delivery: &Delivery) -> Result<Cow<'_, Address>, String> {
        if let Some(address) = &self.fixed {
            return Ok(Cow::Borrowed(address));
        }
        let pieces = self.target.url.pieces(&delivery.payload, &delivery.event_type);
        let pieces = pieces.map_err(|missing| format!("cannot fill in the URL: {missing}"))?;
        Address::parse(&address::fill(&pieces, &delivery.event_type)).map(Cow::Owned)
    }
}
