//! Which servers' certificates are believed: the system's authorities, and those in `ca_file`.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier;
use tokio::sync::OnceCell;

pub(crate) struct Trust {
    extra: Vec<CertificateDer<'static>>,
    /// Built at the first TLS connection: the system's roots take memory that plain HTTP never needs.
    config: OnceCell<Arc<ClientConfig>>,
}

impl Trust {
    pub(crate) fn new(ca_file: Option<&Path>) -> Result<Self, String> {
        let read = |path: &Path| {
            read_certificates(path)
                .map_err(|cause| format!("cannot use `ca_file` {}: {cause}", path.display()))
        };
        Ok(Self { extra: ca_file.map(read).transpose()?.unwrap_or_default(), config: OnceCell::new() })
    }

    pub(crate) async fn client_config(&self) -> Result<Arc<ClientConfig>, Error> {
        let load = async || {
            let extra = self.extra.clone();
            let built = tokio::task::spawn_blocking(|| build(extra)).await;
            built.map_err(|error| Error::General(error.to_string()))?
        };
        self.config.get_or_try_init(load).await.cloned()
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Box<dyn std::error::Error>> {
    let text = std::fs::read_to_string(path)?;
    let pem = text.trim_start_matches('\u{feff}').as_bytes();
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    if certificates.is_empty() {
        return Err("it has no `-----BEGIN CERTIFICATE-----` block".into());
    }
    certificates.iter().try_for_each(|certificate| RootCertStore::empty().add(certificate.clone()))?;
    Ok(certificates)
}

fn build(extra: Vec<CertificateDer<'static>>) -> Result<Arc<ClientConfig>, Error> {
    let provider = crate::tls::provider();
    let chains = Verifier::new_with_extra_roots(extra.clone(), Arc::clone(&provider))?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let verifier = Arc::new(ChainOrListed { chains, listed: extra });
    Ok(Arc::new(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()))
}

/// Also believes a server that shows the very certificate in `ca_file`. `openssl req -x509` marks its
/// self-signed certificates as authorities, which the chain check alone refuses from a server.
#[derive(Debug)]
struct ChainOrListed {
    chains: Verifier,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for ChainOrListed {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // Dates are checked before the mark and have errors of their own. The name is checked after.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if self.listed.contains(leaf) => {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
