//! GitHub's REST lists.

use std::sync::Arc;

use super::paging::with_parameter;
use super::shopify::whole_seconds;
use super::{Client, Listing, Lookup, Request, Window};

/// What is known about one of a repository's lists.
#[derive(Debug)]
pub(crate) struct Resource {
    /// Its path under the repository.
    path: &'static str,
    /// The field that names one record in a URL.
    by: &'static str,
    parameters: &'static [(&'static str, &'static str)],
    takes_since: bool,
    /// The event that announces an edit, and the record's field in that event.
    pub(crate) event: Option<(&'static str, &'static str)>,
    /// Records with this field belong to another list.
    pub(crate) foreign: Option<&'static str>,
}

/// Oldest first, so that new records do not shift the pages.
const EVERY_STATE: &[(&str, &str)] = &[("state", "all"), ("sort", "created"), ("direction", "asc")];
const PLAIN: Resource =
    Resource { path: "", by: "id", parameters: &[], takes_since: false, event: None, foreign: None };
const RESOURCES: [Resource; 6] = [
    Resource {
        path: "issues",
        by: "number",
        parameters: EVERY_STATE,
        takes_since: true,
        event: Some(("issues", "issue")),
        foreign: Some("pull_request"),
    },
    Resource {
        path: "pulls",
        by: "number",
        parameters: EVERY_STATE,
        event: Some(("pull_request", "pull_request")),
        ..PLAIN
    },
    Resource {
        path: "milestones",
        by: "number",
        parameters: &[("state", "all")],
        event: Some(("milestone", "milestone")),
        ..PLAIN
    },
    Resource { path: "releases", event: Some(("release", "release")), ..PLAIN },
    Resource { path: "issues/comments", takes_since: true, ..PLAIN },
    Resource { path: "pulls/comments", takes_since: true, ..PLAIN },
];

/// Splits `repos/OWNER/NAME/issues` into the repository's path and the list, if that is a known one.
pub(crate) fn resource(path: &str) -> Option<(&str, &'static Resource)> {
    let (end, _) = path.match_indices('/').nth(2).filter(|_| path.starts_with("repos/"))?;
    Some((&path[..end], RESOURCES.iter().find(|resource| resource.path == &path[end + 1..])?))
}

/// All of a list such as `repos/OWNER/NAME/issues`.
pub(crate) fn listing(client: &Arc<Client>, path: &str) -> Listing {
    let listing = Listing::new(client, Request::get(client.url(path))).with("per_page", "100");
    let Some((_, resource)) = resource(path) else { return listing };
    let request = Request::get(client.url(&format!("{path}/{{id}}")));
    let listing = Listing {
        narrow: resource.takes_since.then_some(narrow),
        lookup: Some(Lookup { by: resource.by.to_owned(), request, record: None, deleted: None }),
        ..listing
    };
    resource.parameters.iter().fold(listing, |listing, (name, value)| listing.with(name, value))
}

fn narrow(first: &mut Request, window: Window) {
    first.url = with_parameter(&first.url, "since", &whole_seconds(window).0);
}
