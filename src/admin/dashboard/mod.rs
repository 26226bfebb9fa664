//! The dashboard's files, built into the binary. They hold no data, which comes from the API.

use axum::Router;
use axum::extract::NestedPath;
use axum::extract::rejection::NestedPathRejection;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

/// Only these files run, they reach only this server, no page frames them, and no string becomes markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const PAGE: &str = include_str!("index.html");

macro_rules! assets {
    ($($path:literal)+) => { &[$(($path, include_str!(concat!("assets/", $path)))),+] };
}

const ASSETS: &[(&str, &str)] = assets! {
    "icon.svg" "main.js"
    "charts/plot.js" "charts/rates.js" "charts/timeline.js" "charts/tradeoff.js"
    "css/base.css" "css/charts.css" "css/layout.css" "css/parts.css"
    "lib/api.js" "lib/bursts.js" "lib/clock.js" "lib/dom.js" "lib/format.js" "lib/json.js" "lib/route.js"
    "lib/session.js" "lib/status.js" "lib/theme.js"
    "pages/dead.js" "pages/endpoint.js" "pages/endpoints.js" "pages/events.js" "pages/overview.js"
    "pages/pending.js" "pages/reconcile.js" "pages/report.js" "pages/search.js" "pages/sign-in.js"
    "pages/trace.js" "pages/tune.js"
    "parts/actions.js" "parts/blocks.js" "parts/body.js" "parts/cells.js" "parts/dialogs.js"
    "parts/filters.js" "parts/icons.js" "parts/live.js" "parts/shell.js" "parts/steer.js" "parts/story.js"
    "parts/times.js"
};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let pages = Router::new().route("/", get(front)).route("/index.html", get(async || file(".html", PAGE)));
    ASSETS.iter().fold(pages, |routes, &(path, text)| {
        routes.route(&format!("/assets/{path}"), get(async move || file(path, text)))
    })
}

/// Nested at `/admin`, this route has no final slash, and the page's relative links would miss.
async fn front(nested: Result<NestedPath, NestedPathRejection>) -> Response {
    match nested {
        Ok(at) => Redirect::to(&format!("{}/index.html", at.as_str().trim_end_matches('/'))).into_response(),
        Err(_) => file(".html", PAGE),
    }
}

fn file(path: &str, text: &'static str) -> Response {
    let content_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        ("content-type", content_type),
        ("content-security-policy", POLICY),
        // After an upgrade, old scripts must not meet a new API.
        ("cache-control", "no-cache"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ];
    (headers, text).into_response()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use axum::body::Body;
    use tower_service::Service;

    use super::*;

    async fn fetch(mut router: Router, path: &str) -> Response {
        router.call(http::Request::get(path).body(Body::empty()).unwrap()).await.unwrap()
    }

    #[tokio::test]
    async fn every_file_in_the_folder_is_served_under_the_policy() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/admin/dashboard");
        let mut unvisited = vec![root.join("assets"), root.join("index.html")];
        while let Some(path) = unvisited.pop() {
            if let Ok(entries) = path.read_dir() {
                unvisited.extend(entries.map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some() {
                let reply =
                    fetch(routes(), &format!("/{}", path.strip_prefix(&root).unwrap().display())).await;
                assert_eq!(reply.status(), 200, "{} is not in ASSETS", path.display());
                assert_eq!(reply.headers()["content-security-policy"], POLICY);
            }
        }
    }

    #[tokio::test]
    async fn under_a_prefix_the_page_is_where_its_relative_links_work() {
        let nested = || Router::new().nest("/admin", routes());
        assert_eq!(fetch(nested(), "/admin").await.headers()["location"], "/admin/index.html");
        assert_eq!(fetch(nested(), "/admin/index.html").await.status(), 200);
        assert_eq!(fetch(routes(), "/").await.status(), 200);
    }
}
