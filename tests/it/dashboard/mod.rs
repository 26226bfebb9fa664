//! The dashboard in Chromium, against the real binary.

mod access;
mod browser;
mod operating;
mod pages;
mod text;

use self::browser::Browser;
use crate::support::TestApp;

impl Browser {
    /// Signs in by link, and goes to a page such as `events?source=stripe`.
    async fn enter(&self, app: &TestApp, page: &str) {
        let admin = app.admin(0).await;
        self.open(&format!("{}/#token={}", admin.url, admin.token)).await;
        self.see("h1", "Overview").await;
        self.go(page).await;
    }

    async fn go(&self, page: &str) {
        self.eval(&format!("location.hash = {:?}", format!("#/{page}"))).await;
    }

    async fn search(&self, text: &str) {
        self.press(&format!("/{text}{}", browser::ENTER)).await;
    }

    async fn assert_no_errors(&self) {
        assert_eq!(self.errors().await, [""; 0]);
    }
}
