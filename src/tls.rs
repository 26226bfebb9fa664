//! The cryptography behind every TLS client in the crate.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The process's provider: the one that the host program installed, or else ring. Call this before
/// building a client of a library that looks for the process's provider, as reqwest does.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without CMake")]
        let ring = rustls::crypto::ring::default_provider();
        let _ = ring.clone().install_default();
        Arc::new(ring)
    })
}
