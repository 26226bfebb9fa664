//! From one page to the next. A list must end because the sender says so, never because we lost our way.

use bytes::Bytes;
use url::Url;

use super::{Reply, Request, Result, items, text_at, texts_at};

/// Where APIs put the next page's URL.
const NEXT_URL: [&str; 7] = [
    "next",
    "next_page_url",
    "next_url",
    "links.next",
    "_links.next.href",
    "paging.next",
    "meta.pagination.next",
];
/// What APIs set when there is another page.
const MORE: [&str; 12] = [
    "has_more",
    "hasMore",
    "has_next",
    "next",
    "next_page",
    "next_cursor",
    "nextCursor",
    "next_page_token",
    "nextPageToken",
    "meta.has_more",
    "meta.next_cursor",
    "response_metadata.next_cursor",
];
/// Where APIs say that this page is the last, even though it has a link or a cursor.
const HAS_MORE: [&str; 3] = ["has_more", "hasMore", "meta.pagination.has_more"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Paging {
    /// A `Link` header, or a URL in one of the usual fields.
    #[default]
    Links,
    /// A URL at this path.
    NextAt(String),
    /// The value at `path` goes in a query parameter.
    Cursor { path: String, parameter: String },
    /// The last record's id goes in this parameter.
    After(String),
    /// This parameter counts pages, until one is empty.
    Page(String),
    /// This parameter counts records, until a page is empty.
    Offset(String),
    /// The `after` variable, from the `pageInfo` of the connection called `list`.
    GraphQl,
}

impl Paging {
    /// The request for the page after `reply`, whose records are `records`.
    pub(super) fn next(&self, request: &Request, reply: &Reply, records: &Bytes) -> Result<Option<Request>> {
        let listed = || {
            items(records)
                .ok_or_else(|| reply.unusable("the reply is not a list: set `records` to the list's path"))
        };
        let with = |parameter: &str, value: &str| Request {
            url: with_parameter(&request.url, parameter, value),
            ..request.clone()
        };
        let current = |parameter: &str| {
            request.url.query_pairs().find(|(name, _)| name == parameter)?.1.parse::<usize>().ok()
        };
        let follow = |target: String| match reply.url.join(&target) {
            Ok(url) => Ok(Request { url, ..request.clone() }),
            Err(error) => Err(reply.unusable(format!("its link to the next page is not a URL: {error}"))),
        };
        let flags = |paths: &[&'static str]| texts_at(&reply.body, paths).into_iter();
        let next = match self {
            Self::GraphQl => return super::shopify::next_graphql_page(request, reply),
            _ if flags(&HAS_MORE).any(|(_, value)| value == "false") => return Ok(None),
            Self::Links => {
                let is_url = |value: &String| value.starts_with(['/', '?']) || value.contains("://");
                let in_body = || flags(&NEXT_URL).map(|(_, value)| value).find(is_url);
                next_link(reply).or_else(in_body).map(follow).transpose()?
            }
            Self::NextAt(path) => reply.text(path).map(follow).transpose()?,
            Self::Cursor { path, parameter } => reply.text(path).map(|cursor| with(parameter, &cursor)),
            Self::After(parameter) => match listed()?.last() {
                Some(last) => Some(with(
                    parameter,
                    &text_at(last, "id").ok_or_else(|| reply.unusable("a record has no id"))?,
                )),
                None => None,
            },
            Self::Page(parameter) => (!listed()?.is_empty())
                .then(|| with(parameter, &current(parameter).unwrap_or(1).saturating_add(1).to_string())),
            Self::Offset(parameter) => Some(listed()?.len()).filter(|count| *count > 0).map(|count| {
                with(parameter, &current(parameter).unwrap_or(0).saturating_add(count).to_string())
            }),
        };
        if next.is_none()
            && let Some((flag, _)) = flags(&MORE).find(|(_, value)| !matches!(value.as_str(), "false" | "0"))
        {
            return Err(reply.unusable(format!(
                "its `{flag}` says that there are more pages, and nothing leads to them: set `paging`"
            )));
        }
        Ok(next)
    }
}

/// The URL with this query parameter set, and no other of its name.
pub(super) fn with_parameter(url: &Url, parameter: &str, value: &str) -> Url {
    let mut changed = url.clone();
    let others = url.query_pairs().filter(|(name, _)| name != parameter);
    changed.query_pairs_mut().clear().extend_pairs(others).append_pair(parameter, value);
    changed
}

fn next_link(reply: &Reply) -> Option<String> {
    reply.headers.get_all("link").iter().find_map(|header| next_in(header.to_str().ok()?)).map(str::to_owned)
}

/// A target may hold commas, but never `<` or `>`.
fn next_in(header: &str) -> Option<&str> {
    header.split('<').filter_map(|link| link.split_once('>')).find_map(|(target, parameters)| {
        let mut relations = parameters.split([';', ',']).filter_map(|parameter| {
            parameter.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))
        });
        let is_next =
            |(_, kinds): (&str, &str)| kinds.split([' ', '"']).any(|kind| kind.eq_ignore_ascii_case("next"));
        relations.any(is_next).then_some(target)
    })
}

#[cfg(test)]
mod tests {
    use super::next_in;

    #[test]
    fn the_next_link_is_found_among_others() {
        assert_eq!(next_in(r#"</a?f=x,y>; rel="previous", </b?f=x,y>; rel="next""#), Some("/b?f=x,y"));
        assert_eq!(next_in("</b>;REL=next,</z>;rel=last"), Some("/b"));
        assert_eq!(next_in(r#"</a?rel=next>; rel="prev"; title="next""#), None);
    }
}
